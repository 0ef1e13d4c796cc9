"""Time as offbeat counts it: int64 microseconds since the Unix epoch, which is all that Postgres keeps."""

import re
import time
from datetime import UTC, datetime, timedelta
from typing import NamedTuple

SECOND = 1_000_000
MINUTE = 60 * SECOND
HOUR = 60 * MINUTE
DAY = 24 * HOUR
WEEK = 7 * DAY

# Beyond every sample, yet far enough from the ends of int64 that adding a duration cannot overflow.
FAR_PAST = -(2**61)
FAR_FUTURE = 2**61

# From 1973 to 5138, a Unix time in each unit has a range of its own, which starts at this many seconds.
LEAST_EPOCH_SECONDS = 10**8
EPOCH_UNITS = {"s": 1, "ms": 10**3, "us": 10**6, "ns": 10**9}  # How many make a second.

_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_UNITS = {"w": WEEK, "d": DAY, "h": HOUR, "m": MINUTE, "s": SECOND}
_PART = r"(\d+(?:\.\d+)?)\s*([wdhms])\s*"


def to_micros(moment: datetime) -> int:
    return (moment - _EPOCH) // timedelta(microseconds=1)


def to_datetime(micros: int) -> datetime:
    return _EPOCH + timedelta(microseconds=int(micros))


def epoch_unit(unix_time: float) -> str:
    """By its size. A time before 1973 counts as seconds.

    >>> [epoch_unit(time) for time in (0, 1.7e9, -1.7e12, 10**14 - 1, 10**14, 1.7e18)]
    ['s', 's', 'ms', 'ms', 'us', 'ns']
    """
    size = abs(unix_time)
    return "s" if size < 10**11 else "ms" if size < 10**14 else "us" if size < 10**17 else "ns"


def machine_now() -> int:
    """By this machine's clock. What processes must agree on goes by the database's."""
    return time.time_ns() // 1000


def parse_duration(text: object) -> int:
    """
    >>> parse_duration("1h30m") // MINUTE
    90
    """
    if not isinstance(text, str) or not re.fullmatch(f"(?:{_PART})+", text):
        raise ValueError('expected a duration such as "90s", "15m", "1h30m" or "3d"')
    parts = [float(amount) * _UNITS[unit] for amount, unit in re.findall(_PART, text)]
    if sum(parts) > 36_500 * DAY:
        raise ValueError("expected a duration of at most 100 years")
    return sum(map(round, parts))


class Step(NamedTuple):
    every: str  # As Polars writes it. Days and longer follow the calendar.
    micros: int  # Its usual length.


def parse_step(text: object) -> Step:
    """
    >>> [parse_step(text).every for text in ("90s", "24h", "1w", "3mo")]
    ['90000000us', '1d', '1w', '3mo']
    """
    if months := re.fullmatch(r"([1-9]\d{0,2})mo", str(text)):
        return Step(str(text), int(months[1]) * 30 * DAY)
    try:
        micros = parse_duration(text)
    except ValueError:
        micros = 0
    if micros < SECOND // 1000:
        raise ValueError("expected a duration such as 15m, 1h, 1d, 1w or 1mo")
    size, unit = next((size, unit) for size, unit in ((WEEK, "w"), (DAY, "d"), (1, "us")) if micros % size == 0)
    return Step(f"{micros // size}{unit}", micros)


def describe_duration(micros: int) -> str:
    """
    >>> describe_duration(90 * MINUTE), describe_duration(3 * DAY)
    ('90 min', '3 days')
    """
    for size, name in ((DAY, "days"), (HOUR, "h"), (MINUTE, "min")):
        if micros >= 2 * size:
            return f"{micros / size:.0f} {name}"
    return f"{micros / SECOND:.0f} s"


def day_start(micros: int) -> int:
    """Midnight, in UTC."""
    return micros - micros % DAY
