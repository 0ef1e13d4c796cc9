"""Medians and other ranks. On a few hundred values, `np.median` spends its time before it starts."""

import math

import numpy as np

from offbeat.analysis.arrays import Floats
from offbeat.compiling import inner


def median(values: Floats) -> float:
    """
    >>> median(np.array([9.0, 1.0, 2.0, 4.0]))
    3.0
    """
    ranked = np.sort(values)
    return float(ranked[(len(ranked) - 1) // 2] + ranked[len(ranked) // 2]) / 2


def capped_sizes(values: Floats, one_in: int) -> Floats:
    """Absolute values, the largest one in so many cut down to the next."""
    sizes, rank = np.abs(values), -(len(values) // one_in) - 2
    ranked = sizes.copy()
    ranked.partition(rank)
    np.minimum(sizes, ranked[rank], out=sizes)
    return sizes


@inner
def median_of_first(values: Floats, count: int) -> float:
    """Reorders them. NaN if there are none.

    >>> median_of_first(np.array([9.0, 1.0, 2.0, 4.0, 100.0]), 4)
    3.0
    """
    if not count:
        return math.nan
    middle, start, stop, draw = count // 2, 0, count, 1
    while True:
        draw = draw * 48_271 % 2_147_483_647  # A fixed place would be slow on some shapes of season.
        pivot = values[start + draw % (stop - start)]
        split = _to_front(values, start, stop, pivot, False)
        if split == start:
            split = _to_front(values, start, stop, pivot, True)
            if middle < split:
                break
        start, stop = (start, split) if middle < split else (split, stop)
    below = pivot if count % 2 else -math.inf
    for place in range(middle):
        below = max(below, values[place])
    return float(below + pivot) / 2


@inner
def _to_front(values: Floats, start: int, stop: int, pivot: float, or_equal: bool) -> int:
    """Moves the values below the pivot to the front, with no branch to mispredict, and says where they end."""
    for place in range(start, stop):
        value = values[place]
        values[place], values[start] = values[start], value
        start += not value > pivot if or_equal else value < pivot
    return start
