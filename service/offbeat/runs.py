"""Flat arrays and offsets: how many series travel together without a Python object each."""

from collections.abc import Iterator
from itertools import pairwise
from typing import Any

import numpy as np
from numpy.typing import NDArray


def run_offsets(*columns: NDArray[Any]) -> NDArray[np.int64]:
    """Where each run of equal rows starts, and then the length.

    >>> run_offsets(np.array([7, 7, 9, 7])).tolist()
    [0, 2, 3, 4]
    """
    edges = np.ones(len(columns[0]) + 1, bool)
    edges[1:-1] = np.logical_or.reduce([column[1:] != column[:-1] for column in columns])
    return np.flatnonzero(edges)


def runs(*columns: NDArray[Any]) -> Iterator[slice]:
    return (slice(start, stop) for start, stop in pairwise(run_offsets(*columns).tolist()))


def true_runs(flags: NDArray[np.bool_]) -> NDArray[np.intp]:
    """A row for each run of True: where it starts, and the place after its last.

    >>> true_runs(np.array([True, True, False, True])).tolist()
    [[0, 2], [3, 4]]
    """
    return np.flatnonzero(np.diff(flags, prepend=False, append=False)).reshape(-1, 2)


def places_in_runs(offsets: NDArray[np.int64]) -> NDArray[np.int64]:
    """
    >>> places_in_runs(np.array([0, 3, 5])).tolist()
    [0, 1, 2, 0, 1]
    """
    return np.arange(offsets[-1]) - np.repeat(offsets[:-1], np.diff(offsets))
