"""
The detector's own processor time: a fit, a sample of one series, and a sample each of many.

    python benchmarks/detector_speed.py [SERIES]

The series are generated: a daily wave with noise, a sample a minute.
"""

import sys
import time
from collections.abc import Callable
from functools import partial

import numpy as np
from numpy.typing import NDArray
from threadpoolctl import threadpool_limits

from offbeat.detect.learn import learn
from offbeat.detect.model import MODEL, PROFILE, new_models
from offbeat.detect.replay import replay
from offbeat.detect.scoring import Rulebook, score, warm_up
from offbeat.detect.summary import SLOT, History
from offbeat.rules import Rule
from offbeat.units import DAY, FAR_FUTURE, FAR_PAST, MINUTE

START = 20_000 * DAY
RANDOM = np.random.default_rng(0)


def wave(times: NDArray[np.int64]) -> NDArray[np.float64]:
    return np.asarray(RANDOM.normal(100 + 30 * np.sin(2 * np.pi * times / DAY), 3))


def median_seconds(work: Callable[[], object], runs: int) -> float:
    clock = [time.process_time()]
    for _ in range(runs):
        work()
        clock.append(time.process_time())
    return float(np.median(np.diff(clock)))


def seconds_a_sample(model: NDArray[np.void], series: int, samples: int) -> float:
    """For copies of the model, which ask for no fit."""
    models, rows, rulebook = np.repeat(model, series), RANDOM.permutation(series), Rulebook()
    models["fit_through"], models["next_fit"] = FAR_PAST, FAR_FUTURE
    models["block_fill"] = RANDOM.integers(0, models["block_size"])
    rule_ids, offsets = np.full(series, rulebook.index(Rule())), samples * np.arange(series + 1)
    turns = model["last_time"] + MINUTE * np.arange(1, 9 * samples + 1).reshape(9, samples)
    batches = iter([(times := np.tile(turn, series), wave(times)) for turn in turns])
    profiles, profile_rows = np.zeros(0, PROFILE), np.full(series, -1)

    def tick() -> None:
        score(models, rows, rule_ids, rulebook, offsets, *next(batches), profiles, profile_rows)

    return median_seconds(tick, len(turns)) / (series * samples)


def main(series: int) -> None:
    warm_up()
    times = START + MINUTE * np.arange(29 * 1440)
    history, model = History(np.zeros(0, SLOT), times, wave(times)), new_models(1)
    replay(model, Rule(), history)
    print(f"A model: {MODEL.itemsize:,} bytes")
    for days in (1, 7, 29):
        slots = history.slots(START, START + days * DAY - 1)
        seconds = median_seconds(partial(learn, slots, 0, Rule()), 100)
        print(f"A fit at the age of {days} d: {1e3 * seconds:.1f} ms")
    print(f"A sample of one series: {1e6 * seconds_a_sample(model, 1, 50_000):.2f} µs")
    print(f"A sample each of {series:,} series: {1e6 * seconds_a_sample(model, series, 1):.2f} µs")


if __name__ == "__main__":
    with threadpool_limits(1):
        main(int(sys.argv[1]) if sys.argv[1:] else 100_000)
