"""Evenly spaced slots for samples that may be uneven, gappy, or dated by the calendar."""

from dataclasses import dataclass, replace
from typing import Literal

import numpy as np
import pandas as pd

from offbeat.analysis.arrays import Integers
from offbeat.units import DAY, HOUR, MINUTE, SECOND, WEEK

Unit = Literal["fixed", "workday", "month", "month-end", "index"]

_MEAN_MONTH = 30.436875 * DAY
_RECENT_SAMPLES = 2000  # The pace of a series may have changed; its future follows the latest.
_ROUND_STEPS = np.array(
    [count * unit for unit in (SECOND, MINUTE) for count in (1, 2, 3, 5, 10, 15, 20, 30)]
    + [count * HOUR for count in (1, 2, 3, 4, 6, 8, 12)]
    + [DAY, WEEK]
)


@dataclass(frozen=True)
class Grid:
    """Slot 0 is at `anchor`. Slots follow the clock on the wall, so that 09:00 keeps its place in the day."""

    anchor: int
    size: int  # Microseconds, working days or months, by `unit`.
    unit: Unit = "fixed"
    timezone: str = "UTC"

    @property
    def step(self) -> int:
        """The usual time between two slots."""
        return self.size * {"fixed": 1, "index": 1, "workday": DAY}.get(self.unit, round(_MEAN_MONTH))

    def slots(self, times: Integers) -> Integers:
        """The slot nearest to each time."""
        return (self._ticks_from_anchor(times) + self.size // 2) // self.size

    def buckets(self, times: Integers) -> Integers:
        """The last slot at or before each time."""
        return self._ticks_from_anchor(times) // self.size

    def times(self, slots: Integers) -> Integers:
        anchor = _wall(np.array([self.anchor]), self.timezone)
        if self.unit in ("fixed", "index"):
            return _instants(anchor + slots * self.size, self.timezone)
        ticks = self._ticks(np.array([self.anchor])) + slots * self.size
        if self.unit == "workday":
            days = np.busday_offset(np.datetime64(0, "D"), ticks).astype(np.int64)
        else:
            day = 30 if self.unit == "month-end" else _day_of_month(anchor)
            days = np.minimum(_first_day(ticks) + day, _first_day(ticks + 1) - 1)
        return _instants(days * DAY + anchor % DAY, self.timezone)

    def future(self, steps: int) -> Integers:
        ahead = np.arange(1, steps + 1)
        # An hour that the clocks repeat or skip still passes at the usual pace.
        return self.anchor + ahead * self.size if self.step <= HOUR else self.times(ahead)

    def calendar_periods(self) -> tuple[int, ...]:
        """
        The seasons that the calendar suggests, in slots, shortest first.

        >>> Grid(0, HOUR).calendar_periods(), Grid(0, 3, "month").calendar_periods()
        ((24, 168), (4,))
        """
        if self.unit == "index":
            return ()
        if self.unit == "fixed":
            # A year is 52 weeks here, so that weekdays stay in line from one year to the next.
            spans = (DAY, WEEK) if self.size < DAY else (WEEK, 52 * WEEK)
        else:
            spans = (5, 260) if self.unit == "workday" else (12, 0)
        return tuple(span // self.size for span in spans if span % self.size == 0 and span > self.size)

    def _ticks_from_anchor(self, times: Integers) -> Integers:
        return self._ticks(times) - int(self._ticks(np.array([self.anchor]))[0])

    def _ticks(self, times: Integers) -> Integers:
        wall = _wall(times, self.timezone)
        if self.unit in ("fixed", "index"):
            return wall
        if self.unit == "workday":
            return np.busday_count(np.datetime64(0, "D"), (wall // DAY).astype("M8[D]")).astype(np.int64)
        return _months(wall)


def calendar_grid(size: int, months: bool, timezone: str) -> Grid:
    """A grid whose days start at midnight, weeks on Monday and years in January."""
    start = np.array([0 if months else 4 * DAY])
    return Grid(int(_instants(start, timezone)[0]), size, "month" if months else "fixed", timezone)


def infer_grid(times: Integers, timezone: str = "UTC", dated: bool = True) -> Grid:
    """The grid of two or more sorted, distinct times, anchored at the last. Undated times count rows, in seconds."""
    recent = times[-_RECENT_SAMPLES:]
    if not dated:
        return Grid(int(times[-1]), max(1, round(_usual_step(np.diff(recent)) / SECOND)) * SECOND, "index")
    grid = Grid(int(times[-1]), _usual_step(np.diff(recent)), timezone=timezone)
    if grid.size <= HOUR:
        return grid
    grid = replace(grid, timezone=_zone_of_stamps(recent, grid.size, timezone))
    wall = _wall(recent, grid.timezone)
    months = round(grid.size / _MEAN_MONTH)
    if months and abs(grid.size - months * _MEAN_MONTH) < 3 * DAY and _keeps_to_months(wall):
        at_ends = np.mean(_day_of_month(wall + DAY) == 0) > 0.6
        return replace(grid, size=months, unit="month-end" if at_ends else "month")
    if grid.size == DAY and len(wall) >= 15 and np.is_busday((wall // DAY).astype("M8[D]")).all():
        return replace(grid, size=1, unit="workday")
    return grid


def round_step(micros: float, tolerance: float) -> int:
    """
    The nearest step that people choose, if it is within `tolerance` of this one.

    >>> round_step(59.2 * SECOND, 0.1) // SECOND, round_step(7 * MINUTE, 0.1) // MINUTE
    (60, 7)
    """
    nearest = int(_ROUND_STEPS[np.abs(np.log(_ROUND_STEPS / micros)).argmin()])
    if abs(nearest - micros) <= tolerance * nearest:
        return nearest
    unit = next(unit for unit in (DAY, SECOND, 1) if micros >= 2 * unit or unit == 1)
    return max(1, round(micros / unit)) * unit


def _usual_step(gaps: Integers) -> int:
    # With samples missing, the step is the short gap of which the others are multiples.
    ordered = np.sort(gaps)
    short = ordered[len(gaps) // 5]
    step = float(np.median(gaps[(gaps >= 0.7 * short) & (gaps <= 1.4 * short)]))
    multiples = gaps / step
    if np.mean(np.abs(multiples - np.maximum(multiples.round(), 1)) < 0.15) < 0.8:
        return round_step(float(gaps[gaps <= 10 * ordered[len(gaps) // 2]].mean()), 0.35)
    return int(step) if np.mean(gaps % step == 0) > 0.95 else round_step(step, 0.05)


def _zone_of_stamps(times: Integers, step: int, timezone: str) -> str:
    """Days stamped at midnight UTC stay so, whatever the zone of the reader."""

    def fit(zone: str) -> tuple[int, bool]:
        phases = _wall(times, zone) % min(step, DAY)
        return int((phases == phases[-1]).sum()), bool(phases[-1] == 0)

    return max((timezone, "UTC"), key=fit)


def _keeps_to_months(wall: Integers) -> bool:
    """False for a fixed step such as four weeks, which wanders through the month."""
    days = _day_of_month(wall)
    return bool(np.ptp(days) == 0 or np.ptp(np.diff(wall)) >= DAY) and bool(np.ptp(days) <= 6)


def _months(wall: Integers) -> Integers:
    return wall.astype("M8[us]").astype("M8[M]").astype(np.int64)


def _first_day(months: Integers) -> Integers:
    return months.astype("M8[M]").astype("M8[D]").astype(np.int64)


def _day_of_month(wall: Integers) -> Integers:
    return wall // DAY - _first_day(_months(wall))


def _wall(times: Integers, timezone: str) -> Integers:
    if timezone == "UTC":
        return times
    local = pd.DatetimeIndex(times.astype("M8[us]"), tz="UTC").tz_convert(timezone).tz_localize(None)
    return local.to_numpy().astype(np.int64)


def _instants(wall: Integers, timezone: str) -> Integers:
    if timezone == "UTC":
        return wall
    local = pd.DatetimeIndex(wall.astype("M8[us]"))
    zoned = local.tz_localize(timezone, ambiguous=np.ones(len(wall), bool), nonexistent="shift_forward")
    return zoned.tz_convert(None).to_numpy().astype(np.int64)
