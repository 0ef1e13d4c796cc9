"""Wall-clock time and public holidays, for whole arrays of times."""

from datetime import date
from functools import cache, lru_cache
from zoneinfo import ZoneInfo

import numpy as np
from numpy.typing import NDArray

from offbeat.units import DAY, SECOND, to_datetime

_EPOCH_ORDINAL = date(1970, 1, 1).toordinal()
# Two days inside what `datetime` holds, so that no zone's offset leads outside it.
_FIRST_DAY = date.min.toordinal() - _EPOCH_ORDINAL + 2
_LAST_DAY = date.max.toordinal() - _EPOCH_ORDINAL - 2


def local_times(times: NDArray[np.int64], timezone: str) -> NDArray[np.int64]:
    """What the zone's clocks showed at each time, in microseconds since they showed 1970-01-01 00:00.

    >>> local_times(np.array([0]), "Europe/Berlin") // SECOND
    array([3600])
    """
    if timezone == "UTC" or not len(times):
        return times
    days, day_of = _distinct_days(times)
    before, change, after = np.array([_offsets_on(timezone, day) for day in days], np.int64).T
    local: NDArray[np.int64] = times + np.where(times < change[day_of], before[day_of], after[day_of])
    return local


def on_holiday(local: NDArray[np.int64], place: str | None) -> NDArray[np.bool_]:
    """Whether each local time falls on a public holiday of a country ("US") or region ("DE-BY")."""
    if place is None or not len(local):
        return np.zeros(len(local), np.bool_)
    days, day_of = _distinct_days(local)
    dates = [date.fromordinal(day + _EPOCH_ORDINAL) for day in days]
    return np.array([day in _holidays_in(place, day.year) for day in dates])[day_of]


def _distinct_days(times: NDArray[np.int64]) -> tuple[list[int], NDArray[np.intp]]:
    days = np.clip(times // DAY, _FIRST_DAY, _LAST_DAY)
    distinct = np.unique(days[np.append(True, days[1:] != days[:-1])])
    return distinct.tolist(), np.searchsorted(distinct, days)


@lru_cache(maxsize=65_536)
def _offsets_on(timezone: str, day: int) -> tuple[int, int, int]:
    """The zone's offset as a UTC day starts, the time at which it changes, and the offset as the day ends."""
    zone = ZoneInfo(timezone)

    def offset(time: int) -> int:
        shift = to_datetime(time).astimezone(zone).utcoffset()
        return round(shift.total_seconds()) * SECOND if shift else 0

    early, late = day * DAY, (day + 1) * DAY
    before, after = offset(early), offset(late)
    while before != after and late - early > 1:
        middle = (early + late) // 2
        early, late = (middle, late) if offset(middle) == before else (early, middle)
    return before, late, after


@cache
def _holidays_in(place: str, year: int) -> frozenset[date]:
    import holidays  # Slow to import, and rarely asked for.

    country, _, region = place.partition("-")
    return frozenset(holidays.country_holidays(country, subdiv=region or None, years=year))
