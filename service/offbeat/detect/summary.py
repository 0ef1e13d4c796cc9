"""Day summaries: all that learning ever reads of a series' history."""

import numpy as np
from numpy.typing import NDArray

from offbeat.detect.lessons import Lessons
from offbeat.runs import run_offsets
from offbeat.units import DAY, MINUTE

SLOT_MICROS = 5 * MINUTE
# The detector squares and sums values, so it reads anything larger as this.
LARGEST_VALUE = 1e150

SLOT = np.dtype(
    [
        ("time", "i8"),  # Of the slot's last sample.
        ("value", "f8"),  # That sample as it was: a mean would hide how noisy the series is.
        ("mean", "f8"),
        ("count", "u4"),
        ("span_micros", "u4"),  # From the first sample to the last.
    ],
    align=True,
)


def summarise(times: NDArray[np.int64], values: NDArray[np.float64]) -> NDArray[np.void]:
    """One slot for every five minutes that hold samples. Times rise.

    >>> summarise(np.array([0, MINUTE, 7 * MINUTE]), np.array([1.0, 2.0, 5.0]))["mean"].tolist()
    [1.5, 5.0]
    """
    if not len(times):
        return np.zeros(0, SLOT)
    offsets = run_offsets(times // SLOT_MICROS)
    starts, ends = offsets[:-1], offsets[1:]
    bounded = np.minimum(np.maximum(values, -LARGEST_VALUE), LARGEST_VALUE)
    slots = np.zeros(len(starts), SLOT)
    slots["time"] = times[ends - 1]
    slots["value"] = bounded[ends - 1]
    slots["mean"] = np.add.reduceat(bounded, starts) / (ends - starts)
    slots["count"] = ends - starts
    slots["span_micros"] = times[ends - 1] - times[starts]
    return slots


class History:
    """A series' past: every sample from the start of some UTC day on, and the slots of the days before."""

    def __init__(self, earlier: NDArray[np.void], times: NDArray[np.int64], values: NDArray[np.float64]) -> None:
        self.earlier = earlier
        self.times = times
        self.values = values
        self.lessons = Lessons()
        self._slots: NDArray[np.void] | None = None
        self._slot_times = np.zeros(0, np.int64)

    def slots(self, since: int, through: int) -> NDArray[np.void]:
        """The summary of the samples from `since`, the start of a UTC day, up to and including `through`."""
        if self._slots is None:
            self._slots = join_slots(self.earlier, summarise(self.times, self.values))
            self._slot_times = self._slots["time"].copy()
        cut = through // SLOT_MICROS * SLOT_MICROS
        if not len(self.times) or through < self.times[0] // DAY * DAY:
            cut = through + 1
        first, last = self._slot_times.searchsorted([since, cut])
        start, stop = self.times.searchsorted([max(since, cut), through + 1])
        return join_slots(self._slots[first:last], summarise(self.times[start:stop], self.values[start:stop]))


def join_slots(first: NDArray[np.void], second: NDArray[np.void]) -> NDArray[np.void]:
    # As plain bytes: numpy copies records field by field, which is ten times slower.
    raw = np.dtype((np.void, SLOT.itemsize))
    return np.concatenate([first.view(raw), second.view(raw)]).view(SLOT)
