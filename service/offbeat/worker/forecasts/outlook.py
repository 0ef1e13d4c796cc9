"""A series' forecast, and whether it crosses a limit."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from offbeat.errors import OffbeatError
from offbeat.rules import Rule
from offbeat.units import FAR_FUTURE, HOUR
from offbeat.worker.forecasts.past import MOST_STEPS, Past
from offbeat.worker.forecasts.ramp import find_ramp

if TYPE_CHECKING:
    from offbeat.forecast.ahead import Ahead

# A warning opens for a crossing inside `within`, and stays for one inside this multiple of it.
SLACK = 1.5

_FEWEST_POINTS = 12
_MOST_LEAD_BY_HISTORY = 3  # An hour of growth says nothing about next week.


class Crossing(NamedTuple):
    time: int
    limit: float
    is_rise: bool


@dataclass(frozen=True)
class Outlook:
    past: Past
    rule: Rule
    ahead: "Ahead"
    since: int  # The first time that the forecast rests on.

    @classmethod
    def of(cls, past: Past, rule: Rule, reach: int, within: int) -> "Outlook":
        """The default forecast, unless a new ramp meets a limit sooner than that does."""
        if len(past.times) < _FEWEST_POINTS:
            raise OffbeatError(f"needs {_FEWEST_POINTS} points, and has {len(past.times)}")
        outlooks = [cls(past, rule, _forecast(past, rule, reach, "auto"), int(past.times[0]))]
        if not within:
            return outlooks[0]
        if ramp := find_ramp(past):
            outlooks.append(cls(past, rule, _forecast(ramp, rule, reach, "linear"), int(ramp.times[0])))
        return min(outlooks, key=lambda one: found.time if (found := one.crossing(SLACK * within)) else FAR_FUTURE)

    @property
    def through(self) -> int:
        return int(self.past.times[-1])

    @property
    def is_at_limit(self) -> bool:
        """There is nothing left to foresee: the limit itself raises the incident."""
        return not self.rule.min < self.past.values[-1] < self.rule.max

    def crossing(self, within: float) -> Crossing | None:
        """The first inside `within` of the last sample."""
        if self.is_at_limit:
            return None
        times, values = np.append(self.through, self.ahead.times), np.append(self.past.values[-1], self.ahead.expected)
        # A series that was never negative has no negative forecast, so running out is reaching zero.
        runs_out = (values == 0) & (self.rule.min == 0) & (self.past.values.min() > 0)
        beyond = (values > self.rule.max) | (values < self.rule.min) | runs_out
        if not beyond.any():
            return None
        first = int(beyond.argmax())
        is_rise = bool(values[first] > self.rule.max)
        limit = self.rule.max if is_rise else self.rule.min
        share = (limit - values[first - 1]) / (values[first] - values[first - 1])
        time = int(times[first - 1]) + round(share * (times[first] - times[first - 1]))
        furthest = min(within, _MOST_LEAD_BY_HISTORY * (self.through - self.since))
        return Crossing(time, limit, is_rise) if time - self.through <= furthest else None

    def calls_for_warning(self, within: int) -> bool:
        """The forecast from a little earlier must agree, so that one odd sample wakes nobody."""
        if not self.crossing(within):
            return False
        earlier = self.past.until(self.through - max(refresh_interval(within), 2 * self.past.step))
        if len(earlier.times) < _FEWEST_POINTS:
            return False
        reach = round(SLACK * within) + self.through - int(earlier.times[-1])
        return Outlook.of(earlier, self.rule, reach, reach).crossing(reach) is not None

    def calm_needed(self, within: int) -> int:
        """How long the forecasts must stay clear of the limit before a warning ends."""
        return max(4 * refresh_interval(within), 3 * self.past.step)


def refresh_interval(horizon: int) -> int:
    """In the time of the samples: 15 minutes for a day's horizon."""
    return min(max(horizon // 96, HOUR // 12), HOUR)


def _forecast(past: Past, rule: Rule, reach: int, model: str) -> "Ahead":
    from offbeat.analysis.grid import infer_grid  # These are slow to import, and most workers never need them.
    from offbeat.forecast.ahead import forecast_ahead

    steps = -(-reach // infer_grid(past.times, rule.timezone).step)
    return forecast_ahead(*past, min(steps, 2 * MOST_STEPS), rule.timezone, model)
