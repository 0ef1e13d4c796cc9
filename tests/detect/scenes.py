"""Series to test on, and one way to run them."""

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


def history_of(times, values):
    return History(np.zeros(0, SLOT), times, np.asarray(values, float))


def run(times, values, **settings):
    model = new_models(1)
    replayed = replay(model, Rule().updated(settings), history_of(times, values))
    assert [fit.error for fit in replayed.fits if fit.error] == []
    return Run(times, replayed.results, replayed.incidents, replayed.fits, model[0])
