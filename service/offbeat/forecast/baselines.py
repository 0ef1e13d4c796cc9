"""The two forecasts that any other has to beat."""

import numpy as np

from offbeat.forecast.task import NORMAL_95, Forecast, Task, season_words, symmetric


def naive(task: Task) -> Forecast:
    return _repeat(task, 1, "the last value")


def seasonal_naive(task: Task) -> Forecast:
    return _repeat(task, task.period, f"the last cycle, with {season_words(task.period)}")


def _repeat(task: Task, period: int, description: str) -> Forecast:
    task.require_points(period + 1)
    changes = task.values[period:] - task.values[:-period]
    real = task.observed[period:] & task.observed[:-period]
    variance = np.mean((changes[real] if real.any() else changes) ** 2)
    cycles_ahead = np.arange(task.horizon) // period + 1
    expected = np.resize(task.values[-period:], task.horizon)
    return symmetric(expected, NORMAL_95 * np.sqrt(variance * cycles_ahead), description)
