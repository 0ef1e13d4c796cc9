"""Where a moment lies in each kind of season, and what a profile expects there."""

import math

import numpy as np

from offbeat.compiling import step
from offbeat.detect.model import NOISE_BINS
from offbeat.detect.packing import rounding, unpack
from offbeat.units import DAY, HOUR, WEEK

# DAILY_SPLIT has two tables, one for working days and one for days off. CYCLE is any fixed period, in UTC.
DAILY, DAILY_SPLIT, WEEKLY, MONTHLY, YEARLY, CYCLE = range(6)
MONTH_BINS = 31
MONTH_END_DAYS = 3  # These are counted from the month's end, so that its last day is always the same bin.
SATURDAY, SUNDAY = 5, 6
_EPOCH_WEEKDAY = 3


@step
def _month_and_day(day: int) -> tuple[int, int, int]:
    """For days since 1970: months since the year 0, days gone in that month, and its length."""
    # Years that start in March end with the leap day, and their months follow a pattern of 153 days in five.
    shifted = day + 719_468
    year = (400 * shifted + 591) // 146_097
    if 365 * year + year // 4 - year // 100 + year // 400 > shifted:
        year -= 1
    day_of_year = shifted - (365 * year + year // 4 - year // 100 + year // 400)
    month = (5 * day_of_year + 2) // 153
    first = (153 * month + 2) // 5
    length = (153 * month + 155) // 5 - first
    if month == 11:
        leap = (year + 1) % 4 == 0 and ((year + 1) % 100 != 0 or (year + 1) % 400 == 0)
        length = 29 if leap else 28
    return 12 * year + month + 2, day_of_year - first, length


@step
def locate(kind: int, period: int, time: int, local: int, holiday: bool) -> tuple[int, float, int]:
    """Which repetition of the season this is, how far into it (0 to 1), and which of its tables applies."""
    if kind == CYCLE:
        return time // period, time % period / period, 0
    day, into_day = local // DAY, local % DAY
    weekday = SUNDAY if holiday else (day + _EPOCH_WEEKDAY) % 7
    if kind == WEEKLY:
        return (day + _EPOCH_WEEKDAY) // 7, (weekday * DAY + into_day) / WEEK, 0
    if kind <= DAILY_SPLIT:
        return day, into_day / DAY, 1 if kind == DAILY_SPLIT and weekday >= SATURDAY else 0
    month, gone, length = _month_and_day(day)
    if kind == MONTHLY:
        return month, (gone if length - gone > MONTH_END_DAYS else gone + MONTH_BINS - length) / MONTH_BINS, 0
    return month // 12, (month % 12 + (gone + into_day / DAY) / length) / 12, 0


@step
def seasonal_at(profile: np.void, time: int, local: int, holiday: bool) -> tuple[float, float]:
    """The sum of the profile's seasons, and how far off it may be: by rounding, and between two table entries."""
    total = slack = 0.0
    table = profile["table"]
    for index in range(profile["season_count"]):
        season = profile["seasons"][index]
        bins = season["bins"]
        _, phase, part = locate(season["kind"], season["period"], time, local, holiday)
        position = phase * bins - season["shift"]
        below = math.floor(position)
        start = season["start"] + part * bins
        first = table[start + (below if below >= 0 else bins - 1)]
        second = table[start + (below + 1 if below + 1 < bins else below + 1 - bins)]
        before, after = unpack(first), unpack(second)
        slack += max(rounding(first), rounding(second))
        total += before + (position - below) * (after - before)
        if season["coarse"]:
            slack += abs(after - before)
    return total * profile["unit"], slack * profile["unit"]


@step
def holiday_range(profile: np.void, time: int, local: int, lowest: float, highest: float) -> tuple[float, float]:
    """Widens what a day off would bring to what a working day would: not everyone keeps every holiday."""
    working, slack = seasonal_at(profile, time, local, False)
    if not profile["kinds"] & (1 << DAILY_SPLIT | 1 << WEEKLY):  # With no days off to go by, as quiet as the night.
        for hour in range(24):
            lowest = min(lowest, seasonal_at(profile, time, local + hour * HOUR, False)[0])
    return min(lowest, working - slack), max(highest, working + slack)


@step
def may_be_first_weekend(profile: np.void, age: int, local: int) -> bool:
    """A young series that knows its working day can't yet know whether weekends are quieter."""
    return bool(age < WEEK + DAY and profile["kinds"] == 1 << DAILY and (local // DAY + _EPOCH_WEEKDAY) % 7 >= SATURDAY)


@step
def noise_at(profile: np.void, local: int) -> float:
    position = local % DAY / DAY * NOISE_BINS + NOISE_BINS - 0.5
    below = int(position)
    before, after = profile["noise"][below % NOISE_BINS], profile["noise"][(below + 1) % NOISE_BINS]
    noise: float = before + (position - below) * (after - before)
    return noise
