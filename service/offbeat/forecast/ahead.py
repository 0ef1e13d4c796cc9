"""Forecasts of samples as they come: uneven, gappy, or by calendar months."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from offbeat.analysis.arrays import Flags, Floats, Integers
from offbeat.analysis.prepare import EvenSeries, make_even, usable_samples
from offbeat.errors import OffbeatError
from offbeat.forecast.models import check_settings, forecast_values
from offbeat.forecast.task import Settings

Regressors = Mapping[str, tuple[Integers, Floats]]

_MOST_POINTS = 1_000_000
_END_OF_YEAR_9999 = 253_402_214_400_000_000


class Ahead(NamedTuple):
    """`lower` and `upper` bound a 95% interval."""

    times: Integers
    expected: Floats
    lower: Floats
    upper: Floats
    description: str
    coefficients: dict[str, float]


@dataclass(frozen=True)
class History:
    series: EvenSeries
    calendar_periods: tuple[int, ...]

    @classmethod
    def of(cls, times: Integers, values: Floats, timezone: str, dated: bool = True) -> "History":
        times, values = usable_samples(times, values)
        if len(times) < 2:
            raise OffbeatError(f"a forecast needs 2 points, and has {len(times)}")
        even = make_even(times, values, timezone, dated)
        recent = EvenSeries(even.grid, even.values[-_MOST_POINTS:], even.left_out)
        return cls(recent, even.grid.calendar_periods())

    def future(self, steps: int, open_only: bool) -> Integers:
        """The next times; if `open_only`, less those of the day or week that never have a sample."""
        grid, is_open = self.series.grid, self._open_phases() if open_only else np.ones(1, bool)
        reach = steps if is_open.all() else (steps // int(is_open.sum()) + 2) * len(is_open)
        if grid.anchor + reach * grid.step > _END_OF_YEAR_9999 and grid.unit != "index":
            raise OffbeatError(f"{steps:,} steps reach past the year 9999")
        times = grid.future(reach)
        return times[is_open[grid.slots(times) % len(is_open)]][:steps]

    def _open_phases(self) -> Flags:
        """By slot, over one cycle. All are open unless chance can't explain that some never have a sample."""
        known = ~np.isnan(self.series.values)
        for period in reversed(self.calendar_periods):
            cycles, phases = len(known) // period, np.arange(1 - len(known), 1) % period
            is_open = np.bincount(phases[known], minlength=period) > 0
            if cycles >= 3 and period * np.mean(~known[is_open[phases]]) ** cycles < 0.001:
                return is_open
        return np.ones(1, bool)

    def regressors(self, exog: Regressors | None, steps_ahead: int) -> dict[str, Floats]:
        """Each at the series' own steps, interpolated where it has no sample there."""
        if not exog:
            return {}
        wanted = np.arange(1 - len(self.series.values), steps_ahead + 1)
        aligned = {}
        for name, samples in exog.items():
            times, values = usable_samples(*samples)
            slots = self.series.grid.slots(times)
            if not len(slots) or slots.min() > wanted[0] or slots.max() < wanted[-1]:
                span = "the whole history" + (f" and the {steps_ahead} steps after it" if steps_ahead else "")
                raise OffbeatError(f"the regressor {name} must cover {span}")
            aligned[name] = np.interp(self.series.grid.times(wanted), times, values)
        return aligned


def forecast_ahead(
    times: Integers,
    values: Floats,
    horizon_steps: int,
    timezone: str = "UTC",
    model: str | Settings = "auto",
    exog: Regressors | None = None,
    dated: bool = True,
    open_only: bool = False,
) -> Ahead:
    """
    The `horizon_steps` after the last sample, at the series' own pace. `dated` is false for times that only count rows.
    With `open_only`, the steps pass over times that never have a sample, as when a shop is closed.

    >>> from offbeat.units import DAY
    >>> ahead = forecast_ahead(np.arange(28) * DAY, np.tile([5.0, 5, 5, 5, 5, 1, 1], 4), 7)
    >>> (ahead.times // DAY).tolist(), ahead.expected.round().tolist()
    ([28, 29, 30, 31, 32, 33, 34], [5.0, 5.0, 5.0, 5.0, 5.0, 1.0, 1.0])
    """
    settings = Settings(model) if isinstance(model, str) else model
    check_settings(settings, horizon_steps, bool(exog))
    history = History.of(times, values, timezone, dated)
    future = history.future(horizon_steps, open_only)
    leads = np.maximum(history.series.grid.slots(future), 1)
    steps = int(leads.max())
    regressors = history.regressors(exog, steps)
    forecast = forecast_values(history.series.values, steps, settings, history.calendar_periods, regressors)
    bounds = (part[leads - 1] for part in (forecast.expected, forecast.lower, forecast.upper))
    left_out = history.series.left_out
    description = forecast.description + (f"; {left_out} sample(s) beyond a long gap left out" if left_out else "")
    return Ahead(future, next(bounds), next(bounds), next(bounds), description, forecast.coefficients)
