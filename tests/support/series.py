"""Seeded series, and what the detector alone makes of them."""

import numpy as np

from offbeat.detect.model import new_models
from offbeat.detect.replay import replay
from offbeat.detect.summary import SLOT, History
from offbeat.rules import Rule
from offbeat.units import DAY, HOUR, MINUTE
from tests.support.clock import NOW

STEP = 10 * MINUTE
# The database's clock decides what is live, so series end near its present.
TODAY = NOW // DAY * DAY
END = TODAY - HOUR


def daily(days, end=END, step=STEP, seed=0):
    times = np.arange(end - round(days * DAY), end, step)
    noise = np.random.default_rng(seed).normal(0, 2, len(times))
    return times, 100 - 40 * np.cos(2 * np.pi * (times % DAY) / DAY) + noise


def backtest(times, values, rule=None):
    return replay(new_models(1), rule or Rule(), History(np.zeros(0, SLOT), times, values)).results
