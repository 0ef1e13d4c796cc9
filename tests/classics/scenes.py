"""A series with trouble in it, and one way to run a detector."""

import numpy as np

from offbeat.detect.classics import replay
from offbeat.detect.model import new_models
from offbeat.detect.summary import SLOT, History
from offbeat.rules import Rule
from offbeat.units import DAY, HOUR, MINUTE

START = 20_486 * DAY + 22 * HOUR
SPIKE, DROP = 700, 900


def troubled(step=10 * MINUTE, count=1000):
    times = START + step * np.arange(count)
    values = 100 - 10 * np.cos(2 * np.pi * np.arange(count) / 144) + np.random.default_rng(0).normal(0, 2, count)
    values[SPIKE] += 60
    values[DROP] -= 60
    return times, values


def run(detector, times, values, **settings):
    rule = Rule().updated({"detector": detector, **settings})
    replayed = replay(new_models(1), rule, History(np.zeros(0, SLOT), times, np.asarray(values, float)))
    assert [fit.error for fit in replayed.fits if fit.error] == []
    return replayed
