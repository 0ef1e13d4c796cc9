"""How a series' samples have been arriving, and so how long a silence is too long."""

import numpy as np
from numpy.typing import NDArray

from offbeat.runs import run_offsets
from offbeat.units import DAY, FAR_FUTURE, HOUR, MINUTE

RHYTHM = np.dtype(
    [
        ("last_arrival", "<i8"),  # 0 before the first.
        ("last_time", "<i8"),
        # Fading sums of the gaps between arrivals, and of their squares and cubes. Their ratios weigh a gap by its
        # length, so the short gaps within a burst hardly count against the long one between bursts.
        ("gap_powers", "<f8", (3,)),
        ("long_gaps", "<i8", (2,)),  # The longest of late, and the second longest.
        ("long_gaps_at", "<i8", (2,)),
    ]
)

_SHORTEST_WAIT = MINUTE
_GAPS_TO_KNOW = 8
_GAPS_REMEMBERED = 200
_LONG_GAPS_LAST = 15 * DAY  # So that two weekends are remembered when the third comes.
# Of the length-weighted gaps, the squared coefficient of variation is 0 for a clock and 0.5 for random events.
_MOST_IRREGULARITY = 0.15
_REGULAR_WAIT_GAPS = 3
_IRREGULAR_WAIT_GAPS = 20
_LONGEST_IRREGULAR_WAIT = HOUR  # Random events that would need a longer wait are sparse, and their silence is no news.


def note_arrivals(
    rhythms: NDArray[np.void], places: NDArray[np.int64], times: NDArray[np.int64], received_at: NDArray[np.int64]
) -> NDArray[np.int64]:
    """Each sample belongs to `rhythms[place]`. Returns the places that had news, which a repeated sample is not."""
    is_news = (times > rhythms["last_time"][places]) | (rhythms["last_arrival"][places] == 0)
    order = np.flatnonzero(is_news)[np.lexsort((received_at[is_news], places[is_news]))]
    if not len(order):
        return order
    places, times, received_at = places[order], times[order], received_at[order]
    offsets = run_offsets(places)
    starts, touched = offsets[:-1], places[offsets[:-1]]
    own = rhythms.take(touched)

    gaps = np.diff(received_at, prepend=0)
    gaps[starts] = np.where(own["last_arrival"] > 0, np.maximum(received_at[starts] - own["last_arrival"], 0), 0)
    usual = np.where(gaps <= np.repeat(longest_waits(own), np.diff(offsets)), gaps, 0).astype(float)  # No outages.
    sums = np.add.reduceat(usual[:, None] ** np.arange(1, 4), starts)
    memory = _GAPS_REMEMBERED * np.maximum(_typical_gaps(own["gap_powers"] + sums), 1)
    own["gap_powers"] = own["gap_powers"] * np.exp(-sums[:, :1] / memory[:, None]) + sums
    own["last_arrival"] = np.maximum(own["last_arrival"], received_at[offsets[1:] - 1])
    own["last_time"] = np.maximum.reduceat(times, starts)
    _note_long_gaps(own, np.maximum.reduceat(gaps, starts))
    rhythms[touched] = own
    return touched


def rhythms_of(
    count: int, places: NDArray[np.int64], times: NDArray[np.int64], received_at: NDArray[np.int64]
) -> NDArray[np.void]:
    """Of `count` new series, as if each sample had been noted when it came, which tells outages from nights."""
    rhythms, order = np.zeros(count, RHYTHM), np.lexsort((times, places))
    turns = np.arange(len(order)) - np.searchsorted(places[order], places[order])
    for turn in np.unique(turns):
        chosen = order[turns == turn]
        note_arrivals(rhythms, places[chosen], times[chosen], received_at[chosen])
    return rhythms


def _note_long_gaps(own: NDArray[np.void], gaps: NDArray[np.int64]) -> None:
    now = own["last_arrival"][:, None]
    kept = np.where(now - own["long_gaps_at"] < _LONG_GAPS_LAST, own["long_gaps"], 0)
    lengths, moments = np.hstack([gaps[:, None], kept]), np.hstack([now, own["long_gaps_at"]])
    longest = np.argsort(-lengths, axis=1, kind="stable")[:, :2]
    own["long_gaps"], own["long_gaps_at"] = (np.take_along_axis(table, longest, 1) for table in (lengths, moments))


def _typical_gaps(powers: NDArray[np.float64]) -> NDArray[np.float64]:
    typical: NDArray[np.float64] = powers[:, 1] / np.maximum(powers[:, 0], 1)
    return typical


def longest_waits(rhythms: NDArray[np.void]) -> NDArray[np.int64]:
    """How long each series may be silent: FAR_FUTURE if it has no rhythm, or none yet."""
    powers = rhythms["gap_powers"]
    typical = _typical_gaps(powers)
    is_regular = powers[:, 2] * powers[:, 0] <= (1 + _MOST_IRREGULARITY) * powers[:, 1] ** 2
    waits = typical * np.where(is_regular, _REGULAR_WAIT_GAPS, _IRREGULAR_WAIT_GAPS)
    is_known = (typical > 0) & (powers[:, 0] >= _GAPS_TO_KNOW * typical)
    has_rhythm = is_known & (is_regular | (waits <= _LONGEST_IRREGULAR_WAIT))
    # A gap that has come twice, such as a night or a weekend, is part of the rhythm.
    waits = np.maximum(np.maximum(waits, 1.25 * rhythms["long_gaps"][:, 1]), _SHORTEST_WAIT)
    return np.where(has_rhythm, waits, FAR_FUTURE).astype(np.int64)
