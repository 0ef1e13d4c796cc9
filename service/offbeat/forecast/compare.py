"""Rank the models by their errors on data that they were not fitted to."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from offbeat.analysis.arrays import Floats, is_whole
from offbeat.analysis.prepare import fill_gaps
from offbeat.analysis.season import find_season
from offbeat.errors import OffbeatError
from offbeat.forecast.ahead import History, Regressors
from offbeat.forecast.models import MODELS, check_settings, forecast_values
from offbeat.forecast.task import Settings

MEASURES = ("rmse", "mae", "mape", "smape", "mase")
_TRAINING_SHARE = 0.8
_FEWEST_TO_TRAIN = 4


class Errors(NamedTuple):
    """MAPE and sMAPE are percentages. NaN stands for undefined: MAPE with a zero, MASE with a flawless season."""

    rmse: float
    mae: float
    mape: float
    smape: float
    mase: float
    coverage: float


@dataclass(frozen=True)
class Comparison:
    ranking: dict[str, Errors]  # The best first.
    skipped: dict[str, str]  # With the reason.
    origins: list[int]  # The number of points that each fit had.
    horizon: int


def compare_models(
    history: History,
    settings: Settings,
    models: Sequence[str] = (),
    origins: int | None = None,
    horizon: int | None = None,
    rank_by: str = "rmse",
    exog: Regressors | None = None,
) -> Comparison:
    """Test on the last 20%; or, given `origins`, on that many stretches of `horizon` steps that end the series."""
    if rank_by not in MEASURES:
        raise OffbeatError(f"there is no measure {rank_by!r}; choose from {', '.join(MEASURES)}")
    check_settings(replace(settings, model="arima"), 1 if horizon is None else horizon, has_exog=False)
    values = history.series.values
    cuts, horizon = _split(len(values), origins, horizon)
    regressors = history.regressors(exog, 0)
    actual = values[cuts[0] : cuts[-1] + horizon]
    if np.isnan(actual).all():
        raise OffbeatError("the stretch to test on holds no sample")
    scale = _naive_error(values[: cuts[0]], settings, history.calendar_periods)
    scores, skipped = {}, {}
    for name in models or [name for name, model in MODELS.items() if not model.package]:
        own = replace(settings, model=name, order=settings.order if name == "arima" else None)
        check_settings(own, horizon, has_exog=False)
        try:
            bounds = np.hstack([_from_origin(history, cut, horizon, own, regressors) for cut in cuts])
            scores[name] = measure_errors(actual, bounds, scale)
        except OffbeatError as error:
            skipped[name] = str(error)
    ranked = sorted(scores, key=lambda name: (np.nan_to_num(getattr(scores[name], rank_by)), scores[name].rmse))
    return Comparison({name: scores[name] for name in ranked}, skipped, cuts, horizon)


def measure_errors(actual: Floats, bounds: Floats, naive_error: float) -> Errors:
    """
    `bounds` has rows for expected, lower and upper.

    >>> measure_errors(np.array([10.0, 20]), np.array([[10.0, 30], [5, 25], [15, 35]]), naive_error=10)[1:]
    (5.0, 25.0, 20.0, 0.5, 0.5)
    """
    known = ~np.isnan(actual)
    actual, (expected, lower, upper) = actual[known], bounds[:, known]
    misses = np.abs(actual - expected)
    return Errors(
        rmse=float(np.hypot.reduce(misses) / np.sqrt(len(misses))),
        mae=float(misses.mean()),
        mape=float(100 * np.mean(misses / np.abs(actual))) if actual.all() else np.nan,
        smape=float(200 * np.mean(misses / np.maximum(np.abs(actual) + np.abs(expected), 1e-300))),
        mase=float(misses.mean() / naive_error) if naive_error else np.nan,
        coverage=float(np.mean((lower <= actual) & (actual <= upper))),
    )


def _split(count: int, origins: int | None, horizon: int | None) -> tuple[list[int], int]:
    held_out = count - int(_TRAINING_SHARE * count)
    if origins is None:
        origins, horizon = 1, held_out
    if not is_whole(origins) or origins < 1:
        raise OffbeatError("there must be at least 1 origin")
    horizon = horizon or max(1, held_out // origins)
    if count - origins * horizon < _FEWEST_TO_TRAIN:
        raise OffbeatError(f"{count} points are too few to test on {origins * horizon} of them")
    return list(range(count - origins * horizon, count, horizon)), horizon


def _from_origin(history: History, cut: int, horizon: int, settings: Settings, exog: dict[str, Floats]) -> Floats:
    taken = {name: column[: cut + horizon] for name, column in exog.items() if MODELS[settings.model].takes_exog}
    forecast = forecast_values(history.series.values[:cut], horizon, settings, history.calendar_periods, taken)
    return np.array([forecast.expected, forecast.lower, forecast.upper])


def _naive_error(training: Floats, settings: Settings, calendar_periods: tuple[int, ...]) -> float:
    """MASE's unit: the mean error of repeating the last cycle, within the training data."""
    period = settings.period or min(find_season(fill_gaps(training), calendar_periods).periods, default=1)
    misses = np.abs(training[period:] - training[:-period])
    return np.nan if np.isnan(misses).all() else float(np.nanmean(misses))
