"""What a study found, in sentences."""

from collections.abc import Callable, Iterator

import numpy as np
import pandas as pd
from scipy.stats import norm

from offbeat.analysis.coarse import MOST_POINTS
from offbeat.analysis.outliers import MOST_ARIMA_OUTLIERS
from offbeat.analysis.study.whole import Study
from offbeat.analysis.transforms import first_fifth_against_rest, mildest_stationary
from offbeat.units import DAY, HOUR, MINUTE, SECOND, WEEK

_NAMED_OUTLIERS = 3


def study_words(study: Study) -> dict[str, list[str]]:
    """By topic."""
    topics: dict[str, tuple[Callable[[Study], Iterator[str]], list[str]]] = {
        "Series": (_series, []),
        "Trend": (_trend, ["trend"]),
        "Season": (_season, ["season"]),
        "Stationarity": (_stationarity, ["stationarity"]),
        "Correlation": (_correlation, ["autocorrelation", "cross-correlation"]),
        "Residuals": (_residuals, ["residuals"]),
        "Outliers": (_outliers, ["SVM outliers", "ARIMA outliers"]),
    }
    return {
        topic: [*found(study), *(f"Skipped {part}: {study.skipped[part]}." for part in parts if part in study.skipped)]
        for topic, (found, parts) in topics.items()
    }


def figure(value: float) -> str:
    """
    >>> figure(280.2986), figure(1234567.8), figure(0.000012345)
    ('280.3', '1,234,568', '1.234e-05')
    """
    return f"{value:,.0f}" if 1000 <= abs(value) < 1e12 else f"{value:.4g}"


def when(study: Study, time: int) -> str:
    if not study.options.dated:
        return str(time // SECOND)
    step = study.even.grid.step
    zone = study.even.grid.timezone if step >= DAY else study.options.timezone
    moment = pd.Timestamp(time, unit="us", tz=zone)
    return f"{moment:%Y-%m-%d}" + ("" if step >= DAY else f" {moment:%H:%M}" if step >= MINUTE else f" {moment:%X}")


def length(study: Study, steps: int) -> str:
    """So many steps, in the calendar's words."""
    grid = study.even.grid
    if grid.unit == "index":
        return _counted(steps, "step")
    if grid.unit == "workday":
        return _counted(steps, "working day")
    if grid.unit != "fixed":
        months = steps * grid.size
        return _counted(months, "month") if months % 12 else _counted(months // 12, "year")
    units = {"week": WEEK, "day": DAY, "hour": HOUR, "minute": MINUTE, "second": SECOND}
    micros = steps * grid.size
    name = next((name for name, size in units.items() if micros % size == 0 or micros > 10 * size), "second")
    return _counted(micros / units[name], name)


def _span(study: Study, steps: int) -> str:
    return f" ({length(study, steps)})" if study.options.dated else ""


def _counted(number: float, noun: str) -> str:
    return f"{figure(number)} {noun}{'' if number == 1 else 's'}"


def _series(study: Study) -> Iterator[str]:
    times, values = study.sample_times, study.sample_values
    if len(times) < 2:
        yield f"One point: {figure(values[0])} at {when(study, times[0])}." if len(times) else "It has no values."
        return
    pace = f", studied in steps of {length(study, 1)}" if study.options.dated else ""
    yield f"{len(times):,} points from {when(study, times[0])} to {when(study, times[-1])}{pace}."
    yield (
        f"Mean {figure(values.mean())}, standard deviation {figure(values.std(ddof=1))}, "
        f"from {figure(values.min())} to {figure(values.max())}."
    )
    if study.even.left_out:
        yield f"Left out {_counted(study.even.left_out, 'point')} beyond a gap longer than all the rest."
    if study.options.resample:
        yield (
            f"What follows is of {_counted(len(study.values), 'step')}, resampled by {study.options.resample_by}, "
            f"with mean {figure(study.values.mean())}."
        )
    if study.even.partial_steps:
        yield f"Left out {_counted(study.even.partial_steps, 'step')} that the series covers only in part."
    if gaps := int((~study.observed).sum()):
        interpolated = "by interpolation" + (" along the season" if study.period else "")
        how = "with the last value before" if study.options.fill == "forward" else interpolated
        yield f"Filled {_counted(gaps, 'empty step')} {how}."
    if study.options.smooth > 1:
        yield f"Smoothed by the mean of the last {study.options.smooth} steps."
    if study.coarse.block > 1:
        yield (
            f"Costly tests take at most {MOST_POINTS:,} points: the trend fits, STL, stationarity, autocorrelation and "
            f"ARIMA use {len(study.coarse.positions):,} resampled ones, each the mean of "
            f"{figure(study.coarse.block)} steps, and their lags count those."
        )


def _trend(study: Study) -> Iterator[str]:
    if not (trend := study.trend):
        return
    line = trend.fits["linear"]
    slope = line.coefficients["t"]
    course = f"{'rises' if slope > 0 else 'falls'} by {figure(abs(slope))} a step"
    if trend.shape == "none":
        yield "No steady trend stands out from its noise and wandering."
    elif trend.shape == "linear":
        yield f"Linear: it {course} (R² {line.r_squared:.3f})."
    else:
        places = " and ".join(when(study, study.times[knot - 1]) for knot in trend.knots)
        better = "a quadratic" if trend.shape == "quadratic" else f"a line that bends at {places}"
        gain = f"R² {trend.fits[trend.shape].r_squared:.3f} against {line.r_squared:.3f}"
        yield f"Not linear: {better} fits better ({gain})."
        yield f"On average it {course}."


def _season(study: Study) -> Iterator[str]:
    if not study.season:
        return
    if not study.seasonality or not study.period:
        yield "None found." if study.options.period is None else "None, as given."
        return
    parts, period = study.seasonality.classical, study.period
    span = _span(study, period)
    yield f"It repeats every {period:,} points{span}, with a strength of {parts.strength(parts.seasonal):.2f} out of 1."
    for inner in study.season.periods[:-1]:
        yield f"Within that, a shorter season repeats every {inner:,} points{_span(study, inner)}."
    low, high = parts.seasonal.min(), parts.seasonal.max()
    if parts.multiplicative:
        yield f"Multiplicative: the swing grows with the level, from {low - 1:+.1%} to {high - 1:+.1%} of the trend."
    else:
        yield f"Additive: the swing keeps its size, from {figure(low)} to +{figure(high)}."
    if study.seasonality.cycle:
        yield f"A longer cycle lasts about {length(study, study.seasonality.cycle)}."
    if not study.seasonality.stl:
        yield "Skipped STL: it needs more than two cycles, each of several points after resampling."


def _stationarity(study: Study) -> Iterator[str]:
    if not study.transforms:
        return
    mildest = mildest_stationary(study.transforms)
    if mildest is None or mildest.tests is None:
        yield "No transform makes it stationary by both ADF and KPSS."
    else:
        verdict = "It is stationary" if mildest.name == "raw" else "It is not stationary, but becomes so"
        yield f"{verdict} {mildest.description} (ADF {mildest.tests.adf_statistic:.3f}, p {mildest.tests.adf_p:.3f})."
    if untested := [transform.name for transform in study.transforms if transform.tests is None]:
        yield f"Too short or too regular to test: {', '.join(untested)}."
    first, rest = first_fifth_against_rest(study.values).values()
    yield (
        f"The first fifth has mean {figure(first['mean'])} and variance {figure(first['variance'])}; "
        f"the rest, {figure(rest['mean'])} and {figure(rest['variance'])}."
    )


def _correlation(study: Study) -> Iterator[str]:
    if own := study.autocorrelation:
        strongest = np.argsort(-np.abs(own.pacf))[:4]
        # One lag in twenty leaves the band by chance, so a lag is named only if the best of so many would not.
        chance = own.pacf_band * norm.isf(0.025 / len(own.pacf)) / norm.isf(0.025)
        lags = sorted(int(lag) + 1 for lag in strongest if abs(own.pacf[lag]) > chance)
        partial = f"is strongest at lag {', '.join(map(str, lags))}" if lags else "stands out at no lag"
        yield f"The autocorrelation at lag 1 is {own.acf[0]:.2f}; the partial one {partial}."
    if cross := study.cross_correlation:
        measure = f"correlation {cross.best_correlation:.2f}{', of their differences' * cross.differenced}"
        order = f"{'leads' if cross.best_lag > 0 else 'follows'} this one by {length(study, abs(cross.best_lag))}"
        if abs(cross.best_correlation) <= cross.band:
            yield f"The second series is no closer to this one than chance allows, at any lag (best {measure})."
        else:
            yield f"The second series {order if cross.best_lag else 'moves with this one'} ({measure})."


def _residuals(study: Study) -> Iterator[str]:
    if not study.model or not (checks := study.residual_checks):
        return
    model = f"{study.model.fit.order}{' on logs' * study.model.logged}{', season aside,' * study.model.season_removed}"
    verdict = "white noise" if checks.white else "a pattern"
    yield f"{model} leaves {verdict} (Ljung-Box p {checks.ljung_box_p:.3f} over {checks.lags} lags)."
    tests = f"ARCH p {checks.arch_p:.3f}, Levene p {checks.levene_p:.3f}"
    yield f"Their variance {'changes' if checks.variance_changes else 'is steady'} ({tests})."
    if garch := checks.garch:
        yield f"GARCH(1,1) gives omega {figure(garch.omega)}, alpha {garch.alpha:.3f} and beta {garch.beta:.3f}."
    elif checks.variance_changes:
        yield "Skipped GARCH: the residuals are too few, or its fit does not converge."


def _outliers(study: Study) -> Iterator[str]:
    if study.svm_outliers is not None:
        places = [when(study, study.times[position]) for position in study.svm_outliers[:_NAMED_OUTLIERS]]
        yield f"OneClassSVM finds {_listed(places, len(study.svm_outliers))}."
    if study.arima_outliers is not None:
        largest = sorted(sorted(study.arima_outliers, key=lambda one: -abs(one.t_statistic))[:_NAMED_OUTLIERS])
        places = [f"{when(study, study.times[one.position])} ({one.kind})" for one in largest]
        yield f"Chen and Liu's method finds {_listed(places, len(study.arima_outliers))}."
        if study.arima_outliers and study.coarse.block > 1:
            yield "Each of those times is the middle of a resampled block."
        if len(study.arima_outliers) > 0.8 * MOST_ARIMA_OUTLIERS:
            yield f"That search stops at {MOST_ARIMA_OUTLIERS}; so many point to heavy-tailed noise rather than events."


def _listed(some: list[str], count: int) -> str:
    return f"{count:,}{', among them' if count > len(some) else ':'} {', '.join(some)}" if count else "none"
