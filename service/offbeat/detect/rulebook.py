"""Rules in the form that the kernel reads."""

import threading

import numpy as np
from numpy.typing import NDArray

from offbeat.detect.local_time import local_times, on_holiday
from offbeat.rules import Rule

# What each sensitivity multiplies every limit by.
MARGINS = {"low": 1.3, "normal": 1.0, "high": 0.8}

PACKED_RULE = np.dtype(
    [
        ("margin", "f8"),
        ("min_absolute", "f8"),
        ("min_relative", "f8"),
        ("min", "f8"),
        ("max", "f8"),
        ("ema_rate", "f8"),
        ("for_micros", "i8"),
        ("calendar", "i8"),
        ("rises", "?"),
        ("falls", "?"),
        ("watch", "?"),
    ],
    align=True,
)


class Rulebook:
    """Numbers the distinct rules in use. Threads may share one."""

    def __init__(self) -> None:
        self.packed = np.zeros(0, PACKED_RULE)
        self._ids: dict[Rule, int] = {}
        self._calendars: list[tuple[str, str | None]] = []
        self._lock = threading.Lock()

    def index(self, rule: Rule) -> int:
        with self._lock:
            if rule not in self._ids:
                self.packed = np.append(self.packed, self._pack(rule))
                self._ids[rule] = len(self._ids)
            return self._ids[rule]

    def local_calendar(
        self, rule_ids: NDArray[np.int64], offsets: NDArray[np.int64], times: NDArray[np.int64]
    ) -> tuple[NDArray[np.int64], NDArray[np.bool_]]:
        """Each sample's local time, and whether that is on a holiday, by its series' rule."""
        calendars = self.packed["calendar"][rule_ids]
        in_use = np.flatnonzero(np.bincount(calendars))
        local, holiday = times.copy(), np.zeros(len(times), np.bool_)
        for calendar in in_use:
            timezone, place = self._calendars[calendar]
            if (timezone, place) != ("UTC", None):
                chosen = offsets[0] + np.flatnonzero(np.repeat(calendars == calendar, np.diff(offsets)))
                local[chosen] = local_times(times[chosen], timezone)
                holiday[chosen] = on_holiday(local[chosen], place)
        return local, holiday

    def _pack(self, rule: Rule) -> NDArray[np.void]:
        calendar = (rule.timezone, rule.holidays)
        if calendar not in self._calendars:
            self._calendars.append(calendar)
        packed = np.zeros(1, PACKED_RULE)
        packed["margin"] = MARGINS[rule.sensitivity]
        packed["min_absolute"], packed["min_relative"] = rule.min_change
        packed["min"], packed["max"] = rule.min, rule.max
        packed["ema_rate"] = 2 / (rule.ema_span + 1)
        packed["for_micros"] = rule.for_micros
        packed["calendar"] = self._calendars.index(calendar)
        packed["rises"], packed["falls"] = rule.direction != "down", rule.direction != "up"
        packed["watch"] = rule.watch
        return packed
