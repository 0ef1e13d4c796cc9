"""Forecasts by ARIMA."""

import numpy as np

from offbeat.analysis.arima import LONGEST_PERIOD, Order, choose_arima, fit_arima, sarimax
from offbeat.analysis.arrays import Floats, quiet
from offbeat.analysis.decomposition import classical_decomposition
from offbeat.errors import OffbeatError
from offbeat.forecast.task import NORMAL_95, Forecast, Task, season_words, symmetric

_MOST_POINTS = 2000
_LONGEST_PERIOD_BY_HAND = 60


def arima(task: Task) -> Forecast:
    task.require_points(10)
    order = _given_order(task)
    takes_season_out = task.period > LONGEST_PERIOD and len(task.values) >= 2 * task.period and not order
    season = _season(task) if takes_season_out else np.zeros(len(task.values) + task.horizon)
    values = (task.values - season[: -task.horizon])[-_MOST_POINTS:]
    # The optimiser works best on numbers near 1.
    scale = float(np.diff(values).std() or 1)
    exog_scales = np.array([column.std() or 1 for column in task.exog.T])
    exog = task.exog[-len(values) - task.horizon :] / exog_scales
    past, future = np.split(exog, [len(values)]) if task.exog_names else (None, None)
    scaled = values / scale
    criterion = task.settings.criterion
    fit = fit_arima(scaled, order, past, drift=False) if order else choose_arima(scaled, task.period, criterion, past)
    if fit is None:
        raise OffbeatError(f"{order} cannot be fitted to these {len(values)} points")
    with quiet():
        # The variance is passed on: estimated anew, statsmodels loses it when it is exactly 1, as a random walk's is.
        whole = sarimax(scaled, fit.order, fit.trend, past, use_exact_diffuse=True, concentrate_scale=False)
        ahead = whole.filter([*fit.results.params, fit.results.scale], cov_type="none").get_forecast(
            task.horizon, exog=future
        )
        variance = ahead.var_pred_mean
    coefficients = dict(zip(fit.results.param_names, fit.results.params.tolist(), strict=True))
    if "intercept" in coefficients:
        coefficients["intercept"] *= scale
    for name, own, own_scale in zip(task.exog_names, whole.exog_names or (), exog_scales, strict=True):
        coefficients[f"exog {name}"] = coefficients.pop(own) * scale / own_scale
    description = f"{fit.order}{' with drift' * (fit.trend == 'c' and fit.order.d + fit.order.seasonal_d > 0)}"
    if not order:
        description += f", chosen by {criterion.upper().replace('CC', 'Cc')}"
    if takes_season_out:
        description += f", after taking out {season_words(task.period)}"
    expected = ahead.predicted_mean * scale + season[-task.horizon :]
    return symmetric(expected, NORMAL_95 * scale * np.sqrt(np.maximum(variance, 0)), description, coefficients)


def _given_order(task: Task) -> Order | None:
    if task.settings.order is None:
        return None
    order = Order(*task.settings.order)._replace(period=task.period)
    if any(order[3:6]) and not 1 < task.period <= _LONGEST_PERIOD_BY_HAND:
        raise OffbeatError(f"a seasonal order needs a period from 2 to {_LONGEST_PERIOD_BY_HAND}, not {task.period}")
    return order


def _season(task: Task) -> Floats:
    """Over history and horizon."""
    recent = task.values[-max(_MOST_POINTS, 8 * task.period) :]
    last_cycle = classical_decomposition(recent, task.period).seasonal[-task.period :]
    return last_cycle[np.arange(-len(task.values), task.horizon) % task.period]
