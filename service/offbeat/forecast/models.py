"""The models by name, and the steps that all of them share."""

from dataclasses import replace
from importlib import import_module
from importlib.util import find_spec
from typing import NamedTuple

import numpy as np

from offbeat.analysis.arrays import Floats, is_constant, is_whole
from offbeat.analysis.prepare import fill_gaps, fill_gaps_in_season, positive_shift
from offbeat.analysis.season import find_season
from offbeat.errors import OffbeatError
from offbeat.forecast.task import Forecast, Settings, Task, symmetric

LONGEST_HORIZON = 1_000_000


class Model(NamedTuple):
    module: str  # Imported when chosen: statsmodels alone takes longer to load than `auto` does on 100 series.
    takes_exog: bool = False
    package: str | None = None  # What the extra of the model's name installs.


MODELS = {
    "auto": Model("auto.combination", takes_exog=True),
    "naive": Model("baselines"),
    "seasonal-naive": Model("baselines"),
    "linear": Model("regression", takes_exog=True),
    "quadratic": Model("regression", takes_exog=True),
    "quadratic-seasonal": Model("regression", takes_exog=True),
    "fourier": Model("regression", takes_exog=True),
    "piecewise": Model("regression", takes_exog=True),
    "holt-winters": Model("smoothing"),
    "stl": Model("smoothing"),
    "arima": Model("arima", takes_exog=True),
    "prophet": Model("extras.prophet", takes_exog=True, package="prophet"),
    "lstm": Model("extras.lstm", package="torch"),
}


def check_settings(settings: Settings, horizon: int, has_exog: bool) -> None:
    """Whatever is wrong before any series is looked at."""
    if settings.model not in MODELS:
        raise OffbeatError(f"there is no model {settings.model!r}; choose from {', '.join(MODELS)}")
    model = MODELS[settings.model]
    if model.package and not find_spec(model.package):
        raise OffbeatError(f"the {settings.model} model is an extra: pip install 'offbeat[{settings.model}]'")
    if has_exog and not model.takes_exog:
        able = ", ".join(name for name, other in MODELS.items() if other.takes_exog)
        raise OffbeatError(f"{settings.model} takes no outside regressors; these do: {able}")
    if not all(map(is_whole, (horizon, settings.period or 1, *(settings.order or ())))):
        raise OffbeatError("the horizon, period and order must be whole numbers")
    if not 1 <= horizon <= LONGEST_HORIZON:
        raise OffbeatError(f"the horizon must be from 1 to {LONGEST_HORIZON:,} steps")
    if settings.period is not None and settings.period < 1:
        raise OffbeatError("the period must be at least 1, which means no season")
    if settings.criterion not in ("aic", "aicc", "bic"):
        raise OffbeatError("the criterion must be aic, aicc or bic")
    if settings.order is not None and settings.model != "arima":
        raise OffbeatError("an order is for the arima model alone")
    if settings.order is not None and (
        len(settings.order) not in (3, 6) or not all(0 <= n <= 24 for n in settings.order)
    ):
        raise OffbeatError("the order must be p,d,q or p,d,q,P,D,Q, each from 0 to 24")


def forecast_values(
    values: Floats,
    horizon: int,
    settings: Settings,
    calendar_periods: tuple[int, ...] = (),
    exog: dict[str, Floats] | None = None,
) -> Forecast:
    """Forecast evenly spaced values, with NaN for gaps. Each regressor covers the history and the horizon."""
    check_settings(settings, horizon, bool(exog))
    known = values[~np.isnan(values)]
    if len(known) < 2:
        raise OffbeatError(f"a forecast needs 2 points, and has {len(known)}")
    if is_constant(known):
        return symmetric(np.full(horizon, known[-1]), np.zeros(horizon), "a constant, as the series is")
    shift = positive_shift(known)
    task = _task(np.log(values + shift) if settings.log else values, horizon, settings, calendar_periods, exog or {})
    module = import_module(f"offbeat.forecast.{MODELS[settings.model].module}")
    forecast: Forecast = getattr(module, settings.model.replace("-", "_"))(task)
    bounds = np.array([forecast.expected, forecast.lower, forecast.upper])
    if settings.log:
        with np.errstate(over="ignore"):
            bounds = np.exp(bounds) - shift
        on_logs = f", on logs of the values{f' plus {shift:g}' if shift else ''}"
        forecast = replace(forecast, description=forecast.description + on_logs)
    if not np.isfinite(bounds).all():
        raise OffbeatError(f"{settings.model} gives no finite forecast of this series over {horizon} steps")
    if settings.model == "auto" and known.min() >= 0:
        bounds = np.maximum(bounds, 0)
    return replace(forecast, expected=bounds[0], lower=bounds[1], upper=bounds[2])


def _task(
    values: Floats, horizon: int, settings: Settings, calendar_periods: tuple[int, ...], exog: dict[str, Floats]
) -> Task:
    observed = ~np.isnan(values)
    periods, period = _seasons(fill_gaps(values), settings, calendar_periods)
    filled = fill_gaps_in_season(values, max(periods, default=1), min(periods, default=1))
    table = np.column_stack(list(exog.values())) if exog else np.empty((len(values) + horizon, 0))
    return Task(filled, observed, horizon, periods, period, table, tuple(exog), settings)


def _seasons(values: Floats, settings: Settings, calendar_periods: tuple[int, ...]) -> tuple[tuple[int, ...], int]:
    """The seasons for the models that weigh them up, and the one for those that take it on trust."""
    if settings.period:
        if settings.period >= len(values):
            raise OffbeatError(f"a period of {settings.period} needs more than these {len(values)} points")
        return (settings.period,) if settings.period > 1 else (), settings.period
    season = find_season(values, calendar_periods)
    # A cycle and a bit is enough to try the calendar's first season; the second has more to prove.
    shares = (1.25, 2)
    calendar = tuple(p for p, cycles in zip(calendar_periods, shares, strict=False) if len(values) >= cycles * p)
    if calendar and calendar[-1] % calendar[0]:
        calendar = calendar[:1]
    if season.period is None or season.period in calendar:
        return calendar, season.period or (calendar[0] if calendar and len(values) >= 2 * calendar[0] else 1)
    return season.periods, season.period
