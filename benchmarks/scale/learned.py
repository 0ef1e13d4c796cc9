"""Models that have really learned, from which a larger fleet is copied."""

from concurrent.futures import ProcessPoolExecutor
from functools import partial
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from benchmarks.scale.shapes import Shapes
from offbeat.detect.model import new_models
from offbeat.detect.replay import replay
from offbeat.detect.scoring import warm_up
from offbeat.detect.summary import SLOT, History
from offbeat.rules import Rule
from offbeat.store.records import POINT, SAMPLE, with_results
from offbeat.units import DAY, HOUR, MINUTE, day_start

AGE = 29 * DAY  # All the history that a fit reads.


class Learned(NamedTuple):
    model: NDArray[np.void]
    slots: NDArray[np.void]  # Of the days before `points`.
    points: NDArray[np.void]  # Of the days that are in packs, the first of which is due for compaction.


def learn_all(shapes: Shapes, through_minute: int) -> list[Learned]:
    warm_up()
    with ProcessPoolExecutor() as pool:
        return list(pool.map(partial(_learn, shapes, through_minute), range(shapes.count), chunksize=10))


def _learn(shapes: Shapes, through_minute: int, shape: int) -> Learned:
    minutes = np.arange(through_minute - AGE // MINUTE, through_minute + 1)
    model, history = new_models(1), History(np.zeros(0, SLOT), minutes * MINUTE, shapes.history(shape, minutes))
    results = replay(model, Rule(), history).results
    samples = np.zeros(len(minutes), SAMPLE)
    samples["time"], samples["value"] = history.times, history.values
    packed_since = day_start(through_minute * MINUTE - 25 * HOUR)
    points = with_results(samples, results).astype(POINT)[history.times >= packed_since]
    return Learned(model, history.slots(day_start(history.times[0]), packed_since - 1), points)
