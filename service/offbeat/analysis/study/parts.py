"""The parts of a study that take several steps: the season, the trend, and the model behind the residuals."""

from dataclasses import dataclass
from typing import Literal

import numpy as np

from offbeat.analysis.arima import LONGEST_PERIOD, ArimaFit, choose_arima
from offbeat.analysis.arrays import Floats, Integers
from offbeat.analysis.coarse import Coarse
from offbeat.analysis.decomposition import Decomposition, classical_decomposition, stl_decomposition
from offbeat.analysis.outliers import DECAY, Outlier, chen_liu_outliers, robust_season
from offbeat.analysis.prepare import fill_gaps
from offbeat.analysis.season import find_cycle, is_multiplicative
from offbeat.analysis.trend import (
    TrendFit,
    beats_a_random_walk,
    find_knots,
    fit_trend,
    is_better,
    piecewise_terms,
    polynomial_terms,
)
from offbeat.errors import OffbeatError

Shape = Literal["none", "linear", "quadratic", "piecewise"]

_MOST_POINTS_FOR_SEASONAL_ARIMA = 400
_MOST_ARIMA_FITS = 6
_LEAST_GAIN_OF_A_BEND = 0.005  # In R². Less may be significant, but to the eye the trend is straight.


@dataclass(frozen=True)
class Seasonality:
    classical: Decomposition
    stl: Decomposition | None  # Of the coarse series; None where that has lost the season, or has only two cycles.
    cycle: int | None


@dataclass(frozen=True)
class Trend:
    shape: Shape
    fits: dict[str, TrendFit]  # Their fitted values are at the coarse positions.
    knots: list[int]


@dataclass(frozen=True)
class Model:
    """ARIMA on the coarse series: on its logs if `logged`, and without its season if that is too long for ARIMA."""

    fit: ArimaFit
    logged: bool
    season_removed: bool
    scaled: Floats  # What was fitted.
    scale: float
    residuals: Floats  # These and `fitted` lack the first few points, and are in logs if `logged`.
    fitted: Floats

    def outliers(self) -> list[Outlier]:
        return [one._replace(size=one.size * self.scale) for one in chen_liu_outliers(self.scaled, self.fit)]


def study_season(values: Floats, periods: tuple[int, ...], coarse: Coarse) -> Seasonality:
    multiplicative = is_multiplicative(values, periods[-1])
    classical = classical_decomposition(values, periods[-1], multiplicative)
    if multiplicative and classical.trend.min() <= 0:  # Extended to the ends, a steep trend can cross zero.
        classical = classical_decomposition(values, periods[-1])
    means = coarse.means(values)
    fitting = tuple(period for period in coarse.periods if 2 * period < len(means))
    stl = stl_decomposition(means, fitting, classical.multiplicative) if fitting else None
    return Seasonality(classical, stl, find_cycle(classical.adjusted, periods[-1]))


def study_trend(adjusted: Floats, coarse: Coarse) -> Trend:
    means, steps = coarse.means(adjusted), coarse.positions.astype(np.float64) + 1
    knots = [int(steps[knot - 1]) for knot in find_knots(means)]
    fits = {
        "none": fit_trend(means, polynomial_terms(steps, 0)),
        "linear": fit_trend(means, polynomial_terms(steps, 1)),
        "quadratic": fit_trend(means, polynomial_terms(steps, 2)),
        "piecewise": fit_trend(means, piecewise_terms(steps, knots)),
    }
    parameters: dict[Shape, int] = {"none": 1, "linear": 2, "quadratic": 3, "piecewise": 2 + 2 * len(knots)}
    shape: Shape = "none"
    for richer, count in parameters.items():
        fit, extra = fits[richer], count - parameters[shape]
        visible = richer == "linear" or fit.r_squared - fits["linear"].r_squared >= _LEAST_GAIN_OF_A_BEND
        if (
            extra > 0
            and visible
            and is_better(means, fit, fits[shape], extra)
            and beats_a_random_walk(means, fit, count)
        ):
            shape = richer
    del fits["none"]
    return Trend(shape, fits, knots)


def fit_model(values: Floats, period: int, logged: bool) -> Model:
    values = np.log(values) if logged else values
    within_reach = period <= LONGEST_PERIOD and 3 * period + 12 <= len(values) <= _MOST_POINTS_FOR_SEASONAL_ARIMA
    season_removed = period > 1 and not within_reach
    adjusted = values - robust_season(values, period) if season_removed else values
    scale = float(np.diff(adjusted).std())
    if scale <= 1e-9 * values.std():
        raise OffbeatError("trend and season explain the series exactly")
    scaled = (adjusted - adjusted.mean()) / scale
    fit = choose_arima(scaled, 1 if season_removed else period, "bic", most_fits=_MOST_ARIMA_FITS)
    residuals = fit.residuals_of(scaled) * scale
    if residuals.std() <= 1e-9 * values.std():
        raise OffbeatError("trend and season explain the series exactly")
    return Model(fit, logged, season_removed, scaled, scale, residuals, values[-len(residuals) :] - residuals)


def without_outliers(
    values: Floats, by_svm: Integers | None, by_arima: list[Outlier], seasonality: Seasonality | None
) -> Floats:
    """Interpolate over each outlier, and over a temporary change until it fades. A level shift is real, and stays."""
    kept = np.ones(len(values), bool)
    if by_svm is not None:
        kept[by_svm] = False
    for outlier in by_arima:
        if outlier.kind != "level shift":
            lasting = int((abs(outlier.t_statistic) * DECAY[outlier.kind] ** np.arange(20) > 2).sum())
            kept[outlier.position : outlier.position + lasting] = False
    if kept.all():
        return values
    bridged = fill_gaps(np.where(kept, values, np.nan))
    if seasonality is None:
        return bridged
    # The season is measured again, since the outliers had a share in the first one.
    (period,) = seasonality.classical.seasonals
    season = robust_season(bridged, period)
    return np.where(kept, values, fill_gaps(np.where(kept, values - season, np.nan)) + season)
