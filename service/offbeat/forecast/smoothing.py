"""Exponential smoothing: of the series with its season, or of what STL leaves."""

from dataclasses import replace

import numpy as np
from statsmodels.tsa.holtwinters import ExponentialSmoothing

from offbeat.analysis.arrays import Floats, quiet
from offbeat.analysis.decomposition import stl_decomposition
from offbeat.analysis.season import is_multiplicative
from offbeat.forecast.task import NORMAL_95, Forecast, Task, season_words, symmetric

_FEWEST_POINTS = 10
_LONGEST_FITTED_START = 24  # Beyond this, the first cycle's values are too many parameters to optimise.


def holt_winters(task: Task) -> Forecast:
    task.require_points(max(_FEWEST_POINTS, 2 * task.period))
    return _smooth(task.values[-task.recent_points :], task.period, task.horizon)


def stl(task: Task) -> Forecast:
    periods = tuple(period for period in task.periods if len(task.values) > 2 * period)
    if not periods:
        return holt_winters(replace(task, period=1))
    task.require_points(_FEWEST_POINTS)
    values = task.values[-max(task.recent_points, 8 * periods[-1]) :]
    parts = stl_decomposition(values, periods)
    rest = _smooth(parts.adjusted, 1, task.horizon)
    season = sum(np.resize(part[-period:], task.horizon) for period, part in parts.seasonals.items())
    # The season was fitted to this very noise, so the remainder understates it, the more so with few cycles.
    caution = np.sqrt(1 + 2 / min(len(values) // periods[-1], 8))
    description = f"STL with {season_words(*periods)}, and a damped trend"
    return symmetric(rest.expected + season, caution * (rest.upper - rest.expected), description, rest.coefficients)


def _smooth(values: Floats, period: int, horizon: int) -> Forecast:
    multiplicative = period > 1 and is_multiplicative(values, period)
    scale = np.abs(values).mean() or 1.0
    with quiet():
        fit = ExponentialSmoothing(
            values / scale,
            trend="add",
            damped_trend=True,
            seasonal=("mul" if multiplicative else "add") if period > 1 else None,
            seasonal_periods=period if period > 1 else None,
            initialization_method="estimated" if period <= _LONGEST_FITTED_START else "heuristic",
        ).fit()
        expected = fit.forecast(horizon) * scale
    names = ("smoothing_level", "smoothing_trend", "damping_trend", "smoothing_seasonal")
    alpha, beta, phi, gamma = np.nan_to_num([fit.params[name] for name in names]).tolist()
    # How much of one step's error is still there j steps on (Hyndman and others, 2008, table 6.2).
    leads = np.arange(1, horizon)
    carried = alpha * (1 + beta * np.cumsum(phi**leads)) + gamma * (leads % period == 0)
    freedom = max(len(values) - period - 5, len(values) / 2)
    errors = fit.resid / fit.fittedvalues if multiplicative else fit.resid * scale
    spread = np.sqrt(errors @ errors / freedom * np.cumsum(np.append(1, carried**2)))
    kind = f", {'multiplicative' if multiplicative else 'additive'}" if period > 1 else ""
    coefficients = {"alpha": alpha, "beta": beta, "phi": phi} | ({"gamma": gamma} if period > 1 else {})
    reach = NORMAL_95 * spread * (np.abs(expected) if multiplicative else 1)
    return symmetric(expected, reach, f"a damped trend, with {season_words(period)}{kind}", coefficients)
