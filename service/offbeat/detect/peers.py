"""Finding the member that has left its group. It takes no history but the last few samples."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

SAMPLES_NEEDED = 12

_FEWEST_MEMBERS = 3
_SAMPLES_IN_A_ROW = 3
_STALE_AFTER_STEPS = 3
_BAND_SPREADS = 6
_BACK_WITHIN = 0.7  # Of the band, so that a member at its edge does not flap.
_LEAST_SHARE = 0.1  # Of the group's level: members that agree very closely must not make a trifle look large.
_SPREAD_PER_MAD = 1.4826


class Standing(NamedTuple):
    time: int
    value: float
    expected: float  # The group's median.
    lower: float
    upper: float
    score: float  # The least of the last few samples': above 1 where all of them lie outside the band, on one side.
    is_back: bool


def compare_with_peers(members: Sequence[tuple[NDArray[np.int64], NDArray[np.float64]]]) -> dict[int, Standing]:
    """By their places, the standings of the members whose latest samples, times rising, are current."""
    long_enough = [place for place, (times, _) in enumerate(members) if len(times) >= _SAMPLES_IN_A_ROW]
    if len(long_enough) < _FEWEST_MEMBERS:
        return {}
    step = np.median([np.median(np.diff(members[place][0])) for place in long_enough])
    present = np.median([members[place][0][-1] for place in long_enough])
    current = [place for place in long_enough if members[place][0][-1] >= present - _STALE_AFTER_STEPS * step]
    if len(current) < _FEWEST_MEMBERS:
        return {}
    # All are read at the same moments, so that a change which they share is not seen in one of them first.
    moments = present - step * np.arange(_SAMPLES_IN_A_ROW)[::-1]
    with np.errstate(all="ignore"):
        table = np.array([np.interp(moments, *members[place]) for place in current])
        centres = np.median(table, axis=0)
        offsets = table - centres
        noise = np.median([np.diff(members[place][1]).std() for place in current]) / np.sqrt(2)
        spread = max(_SPREAD_PER_MAD * np.median(abs(offsets)), noise)
        reach = max(_BAND_SPREADS * spread, _LEAST_SHARE * abs(centres[-1]), np.finfo(float).tiny)
        scores = np.clip(np.maximum(offsets.min(axis=1), -offsets.max(axis=1)) / reach, 0, 1000)
        are_back = abs(offsets).max(axis=1) <= _BACK_WITHIN * reach
        band = centres[-1], max(centres[-1] - reach, 0 if table.min() >= 0 else -np.inf), centres[-1] + reach
    return {
        place: Standing(round(present), table[row, -1], *band, scores[row], are_back[row])
        for row, place in enumerate(current)
    }
