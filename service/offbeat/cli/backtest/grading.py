"""Compares the detector with a file's `label` column, by incident and not by row."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from offbeat.runs import true_runs

# Labels are drawn by eye, and a detector that smooths needs a few samples to be sure.
GRACE_SAMPLES = 3


class Grade(NamedTuple):
    caught: int
    missed: int
    false: int


def grade(
    marks: NDArray[np.uint8], anomaly: NDArray[np.bool_], starts: NDArray[np.intp], stops: NDArray[np.intp]
) -> Grade:
    """The detector's incidents cover the rows from `starts` up to `stops`.

    A labelled stretch is caught if an incident has an anomaly in it or in the grace after it. An incident with no
    anomaly in any such place is false.
    """
    first, after = true_runs(marks != 0).T
    after = np.minimum(after + GRACE_SAMPLES, len(marks))
    flagged = anomaly & _covered(first=starts, after=stops, length=len(marks))
    caught = _count_holding(flagged, first, after)
    true = _count_holding(flagged & _covered(first, after, len(marks)), starts, stops)
    return Grade(caught, len(first) - caught, len(starts) - true)


def _covered(first: NDArray[np.intp], after: NDArray[np.intp], length: int) -> NDArray[np.bool_]:
    depth = np.cumsum(np.bincount(first, minlength=length + 1) - np.bincount(after, minlength=length + 1))
    return depth[:length] > 0


def _count_holding(rows: NDArray[np.bool_], first: NDArray[np.intp], after: NDArray[np.intp]) -> int:
    before = np.append(0, np.cumsum(rows))
    return int(np.count_nonzero(before[after] > before[first]))
