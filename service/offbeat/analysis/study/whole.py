"""The whole study of one series. Each part either has a result, or a sentence on why not."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property
from typing import TypeVar, get_args

import numpy as np

from offbeat.analysis import averages
from offbeat.analysis.arrays import Flags, Floats, Integers, is_constant, is_whole, quiet
from offbeat.analysis.coarse import Coarse
from offbeat.analysis.correlation import Autocorrelation, CrossCorrelation, autocorrelation, cross_correlation
from offbeat.analysis.grid import Grid
from offbeat.analysis.outliers import Outlier, svm_outliers
from offbeat.analysis.prepare import (
    Aggregate,
    EvenSeries,
    Fill,
    aggregate,
    fill_gaps,
    fill_gaps_in_season,
    make_even,
    resample,
    smooth,
    usable_samples,
)
from offbeat.analysis.residuals import ResidualChecks, check_residuals
from offbeat.analysis.season import Season, find_season
from offbeat.analysis.study.parts import (
    Model,
    Seasonality,
    Trend,
    fit_model,
    study_season,
    study_trend,
    without_outliers,
)
from offbeat.analysis.transforms import Transform, try_transforms
from offbeat.errors import OffbeatError

Result = TypeVar("Result")


@dataclass(frozen=True)
class Options:
    timezone: str = "UTC"
    dated: bool = True  # False where the times only count rows.
    fill: Fill = "interpolate"
    resample: str | None = None  # A duration, or months such as "3mo".
    resample_by: Aggregate = "mean"
    smooth: int = 1
    window: int | None = None  # Of the moving averages.
    period: int | None = None

    def __post_init__(self) -> None:
        for name, kind in (("fill", Fill), ("resample_by", Aggregate)):
            if getattr(self, name) not in get_args(kind):
                raise OffbeatError(f"{name} must be one of {', '.join(get_args(kind))}")
        for name, least in (("smooth", 1), ("window", 2), ("period", 1)):
            if (given := getattr(self, name)) is not None and not (is_whole(given) and least <= given <= 10**8):
                raise OffbeatError(f"{name} must be a number of steps, at least {least}")


@dataclass
class Study:
    options: Options
    sample_times: Integers
    sample_values: Floats
    even: EvenSeries
    times: Integers
    values: Floats  # Evenly spaced, filled and smoothed.
    coarse: Coarse
    season: Season | None = None
    seasonality: Seasonality | None = None
    trend: Trend | None = None
    transforms: list[Transform] | None = None
    autocorrelation: Autocorrelation | None = None
    cross_correlation: CrossCorrelation | None = None
    model: Model | None = None
    residual_checks: ResidualChecks | None = None
    svm_outliers: Integers | None = None
    arima_outliers: list[Outlier] | None = None  # Their positions are among `values`.
    skipped: dict[str, str] = field(default_factory=dict)

    @property
    def observed(self) -> Flags:
        return ~np.isnan(self.even.values)

    @property
    def period(self) -> int | None:
        return self.season.period if self.season else None

    @property
    def multiplicative(self) -> bool:
        return bool(self.seasonality and self.seasonality.classical.multiplicative)

    @property
    def window(self) -> int:
        seasons = self.season.periods if self.season else ()
        return self.options.window or min(seasons, default=max(min(20, len(self.values) // 4), 2))

    @property
    def cleaned(self) -> Floats:
        """An outlier among the means of blocks names no single point, so there only the SVM's are removed."""
        by_arima = self.arima_outliers if self.coarse.block == 1 else None
        return without_outliers(self.values, self.svm_outliers, by_arima or [], self.seasonality)

    @cached_property
    def columns(self) -> dict[str, Floats]:
        """Whatever has a value for each step."""
        values, window = self.values, self.window
        lower, upper = averages.bollinger_bands(values, window)
        columns = {
            "value": values,
            "trailing_average": averages.trailing_average(values, window),
            "centred_average": averages.centred_average(values, window),
            "cumulative_average": averages.cumulative_average(values),
            "exponential_average": averages.exponential_average(values, window),
            "rolling_deviation": averages.rolling_deviation(values, window),
            "bollinger_lower": lower,
            "bollinger_upper": upper,
        }
        if self.seasonality:
            parts = self.seasonality.classical
            columns |= {name: getattr(parts, name) for name in ("trend", "seasonal", "remainder", "adjusted")}
        return columns | {"cleaned": self.cleaned}

    def attempt(self, part: str, fewest_points: int, work: Callable[[], Result]) -> Result | None:
        count = int(self.observed.sum())
        if not count:
            self.skipped[part] = "the series has no values"
        elif count < fewest_points:
            self.skipped[part] = f"it needs {fewest_points} points, and the series has {count}"
        elif is_constant(self.values):
            self.skipped[part] = "the series is constant"
        else:
            try:
                return work()
            except OffbeatError as error:
                self.skipped[part] = str(error)
        return None


def study_series(
    times: Integers, values: Floats, options: Options, other: tuple[Integers, Floats] | None = None
) -> Study:
    with quiet():
        study = prepared_study(times, values, options)
        _add_season_and_trend(study)
        coarse, values = study.coarse, study.values
        means = coarse.means(values)
        study.transforms = study.attempt("stationarity", 12, lambda: try_transforms(_varied(means), coarse.period))
        study.autocorrelation = study.attempt(
            "autocorrelation", 8, lambda: autocorrelation(_varied(means), coarse.period)
        )
        if other:
            study.cross_correlation = study.attempt("cross-correlation", 12, lambda: _against(study, *other))
        _add_residuals_and_outliers(study, means)
    return study


def prepared_study(times: Integers, values: Floats, options: Options) -> Study:
    """A study of which no part is done yet."""
    times, values = usable_samples(times, values)
    even = EvenSeries(Grid(0, 1, "fixed" if options.dated else "index"), values)
    if len(times):
        even = make_even(times, values, options.timezone, options.dated)
        if options.resample:
            even = resample(even, times, values, options.resample, options.resample_by, options.fill)
    prepared = smooth(fill_gaps(even.values, options.fill), options.smooth)
    return Study(options, times, values, even, even.times, prepared, Coarse.of(len(prepared), ()))


def _add_season_and_trend(study: Study) -> None:
    study.season = study.attempt("season", 6, lambda: _season(study))
    periods = study.season.periods if study.season else ()
    study.coarse = Coarse.of(len(study.values), periods)
    if periods:
        if study.options.fill == "interpolate":  # A straight line across a gap would flatten the season.
            filled = fill_gaps_in_season(study.even.values, periods[-1], periods[0] if len(periods) > 1 else 1)
            study.values = smooth(filled, study.options.smooth)
        study.seasonality = study_season(study.values, periods, study.coarse)
    adjusted = study.seasonality.classical.adjusted if study.seasonality else study.values
    study.trend = study.attempt("trend", 5, lambda: study_trend(adjusted, study.coarse))


def _season(study: Study) -> Season:
    given = study.options.period
    if given is None:
        return find_season(study.values, study.even.grid.calendar_periods())
    if 2 * given > len(study.values):
        raise OffbeatError(f"a period of {given} needs {2 * given} points, and the series has {len(study.values)}")
    return Season(given if given > 1 else None, ())


def _add_residuals_and_outliers(study: Study, means: Floats) -> None:
    periods = study.season.periods if study.season else ()
    scaled = np.log(study.values) if study.multiplicative else study.values
    study.svm_outliers = study.attempt("SVM outliers", 20, lambda: svm_outliers(scaled, study.observed, periods))
    model = study.attempt("residuals", 20, lambda: fit_model(_varied(means), study.coarse.period, study.multiplicative))
    if model is None:
        study.skipped["ARIMA outliers"] = study.skipped["residuals"]
        return
    study.model = model
    order = model.fit.order
    terms = order.p + order.q + order.seasonal_p + order.seasonal_q
    study.residual_checks = check_residuals(model.residuals, terms, study.coarse.period)
    positions = study.coarse.positions
    found = (outlier._replace(position=int(positions[outlier.position])) for outlier in model.outliers())
    # The corners of a filled gap are no events.
    study.arima_outliers = [outlier for outlier in found if study.observed[outlier.position] or study.coarse.block > 1]


def _varied(means: Floats) -> Floats:
    if is_constant(means):
        raise OffbeatError("the resampled series is constant")
    return means


def _against(study: Study, times: Integers, values: Floats) -> CrossCorrelation:
    times, values = usable_samples(times, values)
    slots = study.even.grid.slots(times) + len(study.values) - 1
    inside = (slots >= 0) & (slots < len(study.values))
    if not inside.any():
        raise OffbeatError("the two series share no stretch of time")
    first = int(slots[inside].min())
    other = fill_gaps(aggregate(slots[inside] - first, values[inside], "mean"))
    return cross_correlation(study.values[first : first + len(other)], other, study.period or 1)
