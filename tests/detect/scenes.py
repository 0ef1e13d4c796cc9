"""Series to test on, and one way to run them."""

import json
from typing import NamedTuple

import numpy as np
import pandas as pd

from offbeat.detect.model import new_models
from offbeat.detect.records import Reason
from offbeat.detect.replay import replay
from offbeat.detect.summary import SLOT, History
from offbeat.rules import Rule
from offbeat.units import DAY

MONDAY = pd.Timestamp("2026-02-02", tz="UTC").value // 1000


class Run(NamedTuple):
    times: np.ndarray
    results: np.ndarray
    incidents: np.ndarray
    fits: list
    model: np.void

    @property
    def alerts(self):
        return np.flatnonzero(self.results["alert"]).tolist()

    @property
    def anomalies(self):
        return np.flatnonzero(self.results["reason"]).tolist()

    @property
    def reasons(self):
        return [Reason(code) for code in self.results["reason"][self.alerts]]


def every(step, count, start=MONDAY):
    return start + step * np.arange(count, dtype=np.int64)


def noise(size, count, seed=0):
    return np.random.default_rng(seed).normal(0, size, count)


def daily_wave(times):
    return 100 - 40 * np.cos(2 * np.pi * (times % DAY) / DAY)


EXTREMES = {
    "largest floats": lambda rng, count: rng.choice([-1.79e308, 1.79e308, 0.0], count),
    "smallest floats": lambda rng, count: rng.choice([5e-324, 0.0, 1e-310], count),
    "every magnitude": lambda rng, count: rng.normal(size=count) * 10.0 ** rng.integers(-300, 300, count),
    "one huge value": lambda rng, count: np.where(np.arange(count) == count // 2, 1.79e308, rng.normal(size=count)),
    "zeros": lambda _, count: np.zeros(count),
    "a straight line": lambda _, count: np.arange(float(count)),
    "on and off": lambda _, count: np.arange(count) % 2,
    "one blip": lambda _, count: np.arange(count) == 30,
}


def assert_finite(replayed, *more_fields):
    for field in ("expected", "lower", "upper", "score", "cma", "ema", *more_fields):
        assert not np.isinf(replayed.results[field]).any(), field
        assert np.isfinite(replayed.results[field][64:]).all(), field
    assert ((replayed.results["score"] > 1) == (replayed.results["reason"] > 0)).all()
    json.dumps([fit.description for fit in replayed.fits], allow_nan=False)


def history_of(times, values):
    return History(np.zeros(0, SLOT), times, np.asarray(values, float))


def run(times, values, **settings):
    model = new_models(1)
    replayed = replay(model, Rule().updated(settings), history_of(times, values))
    assert [fit.error for fit in replayed.fits if fit.error] == []
    return Run(times, replayed.results, replayed.incidents, replayed.fits, model[0])
