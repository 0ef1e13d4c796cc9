"""Prophet: a trend with changepoints and Fourier seasons, fitted by Stan."""

import logging

import numpy as np
import pandas as pd

from offbeat.analysis.arrays import quiet
from offbeat.analysis.season import is_multiplicative
from offbeat.errors import OffbeatError
from offbeat.forecast.task import Forecast, Task, season_words

_MOST_HARMONICS = 10
_STEPS_A_DAY = 24  # Prophet wants dates. Each step is given an hour, and the seasons are named to it.
_LONGEST_HORIZON = 5000  # Prophet draws a thousand paths for the interval.


def prophet(task: Task) -> Forecast:
    task.require_points(10)
    if task.horizon > _LONGEST_HORIZON:
        raise OffbeatError(f"prophet forecasts at most {_LONGEST_HORIZON:,} steps")
    for name in ("cmdstanpy", "prophet", "prophet.plot"):
        logging.getLogger(name).disabled = True
    count = min(len(task.values), task.recent_points)
    frame = pd.DataFrame(task.exog[-count - task.horizon :]).add_prefix("exog")
    regressors = [str(column) for column in frame]
    frame["ds"] = pd.date_range("2000-01-01", periods=len(frame), freq="h")
    past = frame[:count].assign(y=np.where(task.observed, task.values, np.nan)[-count:])
    multiplicative = task.period > 1 and is_multiplicative(task.values, task.period)
    with quiet():
        from prophet import Prophet

        model = Prophet(
            interval_width=0.95,
            seasonality_mode="multiplicative" if multiplicative else "additive",
            yearly_seasonality=False,
            weekly_seasonality=False,
            daily_seasonality=False,
        )
        for period in task.periods:
            model.add_seasonality(f"every{period}", period / _STEPS_A_DAY, min(_MOST_HARMONICS, period // 2))
        for regressor in regressors:
            model.add_regressor(regressor, mode="additive")
        try:
            ahead = model.fit(past).predict(frame[count:])
        except RuntimeError as error:
            raise OffbeatError("prophet's optimiser fails on this series") from error
    expected, lower, upper = (ahead[column].to_numpy() for column in ("yhat", "yhat_lower", "yhat_upper"))
    return Forecast(expected, lower, upper, f"Prophet, with {season_words(*task.periods)}, {model.seasonality_mode}")
