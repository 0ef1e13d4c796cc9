"""What a forecast rests on: a bounded number of points, whatever the series' pace and age."""

from typing import NamedTuple

import numpy as np

from offbeat.analysis.arrays import Floats, Integers
from offbeat.store.binary import Records
from offbeat.store.database import Transaction
from offbeat.store.points import read_slots
from offbeat.units import DAY, FAR_PAST, HOUR, MINUTE, WEEK, day_start

MOST_STEPS = 600

_MOST_POINTS = 6048  # Three weeks at the finest step, which is enough to show a weekly season.
_MOST_DENSE_HISTORY = 420 * DAY  # A day of a dense series is 288 slots to read, however coarse the step.
_STEPS = (*(count * MINUTE for count in (5, 10, 15, 30)), *(count * HOUR for count in (1, 2, 3, 6, 12)), DAY, WEEK)


class Past(NamedTuple):
    times: Integers
    values: Floats

    @property
    def step(self) -> int:
        return _usual_gap(self.times)

    def until(self, time: int) -> "Past":
        kept = self.times <= time
        return Past(self.times[kept], self.values[kept])


def read_past(tx: Transaction, series_id: int, through: int, horizon: int) -> Past:
    def read(span: int) -> Records:
        return read_slots(tx, series_id, day_start(max(through - span, FAR_PAST)), through)

    step = next((step for step in _STEPS if horizon <= MOST_STEPS * step), WEEK)
    slots = read(min(_MOST_POINTS * step, _MOST_DENSE_HISTORY))
    if (gap := _usual_gap(slots["time"])) > 1.5 * step or gap >= DAY:
        slots = read(_MOST_POINTS * gap)
    past = Past(slots["time"].copy(), slots["value"].copy())
    past = thinned(past, step) if gap < 0.9 * step else past
    return Past(past.times[-_MOST_POINTS:], past.values[-_MOST_POINTS:])


def thinned(past: Past, step: int) -> Past:
    """
    The last sample of each step. Means would give an interval too narrow for the samples that follow.

    >>> thinned(Past(np.arange(6), np.arange(6.0)), 2).values.tolist()
    [1.0, 3.0, 5.0]
    """
    steps_back = (past.times[-1] - past.times) // step
    is_last = np.diff(steps_back, append=-1) != 0
    return Past(past.times[-1] - step * steps_back[is_last], past.values[is_last])


def _usual_gap(times: Integers) -> int:
    return int(np.median(np.diff(times[-500:]))) if len(times) > 1 else DAY
