"""Silences: which series, and which stretches of time."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import datetime, time, timedelta
from functools import cached_property
from typing import NamedTuple
from zoneinfo import ZoneInfo

from offbeat.errors import OffbeatError
from offbeat.selectors import Selector, parse_selector
from offbeat.store.database import Transaction
from offbeat.units import to_datetime, to_micros

_DAYS = ("mon", "tue", "wed", "thu", "fri", "sat", "sun")
_DAY = f"(?:{'|'.join(_DAYS)})"
_DAY_RANGE = f"{_DAY}(?:-{_DAY})?"
_CLOCK = r"(?:[01]?\d|2[0-3]):[0-5]\d"
_WINDOW = re.compile(rf"(day|{_DAY_RANGE}(?:, ?{_DAY_RANGE})*)(?: +({_CLOCK})-({_CLOCK}|24:00))?")


class Window(NamedTuple):
    """It opens on each of some weekdays, by the local clock, and may run past midnight."""

    weekdays: frozenset[int]
    opens: timedelta
    closes: timedelta


def parse_window(text: str) -> Window:
    """
    >>> window = parse_window("fri-sun 23:00-01:30")
    >>> sorted(window.weekdays), str(window.closes - window.opens)
    ([4, 5, 6], '2:30:00')
    """
    if not (parts := _WINDOW.fullmatch(text.strip().lower())):
        raise OffbeatError(f'{text!r} is not a window such as "day 02:00-03:30", "mon-fri 22:00-06:00" or "sat,sun"')
    weekdays: set[int] = set()
    for stretch in parts[1].replace("day", "mon-sun").split(","):
        first, last = _DAYS.index(stretch.strip()[:3]), _DAYS.index(stretch[-3:])
        weekdays.update((first + step) % 7 for step in range((last - first) % 7 + 1))
    clocks = (parts[2] or "00:00", parts[3] or "24:00")
    opens, closes = (timedelta(hours=int(clock[:-3]), minutes=int(clock[-2:])) for clock in clocks)
    return Window(frozenset(weekdays), opens, closes if closes > opens else closes + timedelta(days=1))


@dataclass(frozen=True)
class Silence:
    id: int
    selector: str
    starts_at: int
    ends_at: int  # FAR_FUTURE if it recurs for good.
    every: str | None
    timezone: str
    comment: str
    created_by: str

    @cached_property
    def series(self) -> Selector:
        return parse_selector(self.selector)

    def spans(self, since: int, until: int) -> Iterator[tuple[int, int]]:
        """The silenced stretches between two times. Each, like the range itself, leaves out its end."""
        since, until = max(since, self.starts_at), min(until, self.ends_at)
        if since >= until:
            return
        if self.every is None:
            yield since, until
            return
        window, zone = parse_window(self.every), ZoneInfo(self.timezone)
        first_day = to_datetime(since).astimezone(zone).date() - timedelta(days=1)
        midnight = datetime.combine(first_day, time(), zone)
        # Adding to a zoned datetime moves its wall clock, so a window keeps its hours when the clocks change.
        while (opens := to_micros(midnight + window.opens)) < until:
            start, end = max(opens, since), min(to_micros(midnight + window.closes), until)
            if midnight.weekday() in window.weekdays and start < end:
                yield start, end
            midnight += timedelta(days=1)

    def covers(self, micros: int) -> bool:
        return any(self.spans(micros, micros + 1))


def read_silences(tx: Transaction, ending_after: int) -> list[Silence]:
    return [Silence(*row) for row in tx.rows("list_silences", after=ending_after)]
