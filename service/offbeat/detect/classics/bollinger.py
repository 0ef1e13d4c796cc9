"""Bollinger bands: the mean of the 20 samples before, give or take 1.96 of their standard deviations."""

import numpy as np

from offbeat.analysis.arrays import Floats
from offbeat.detect.classics.method import Method, Verdicts

_SAMPLES = 20
_DEVIATIONS = 1.96


def _judge(windows: Floats, _: np.void) -> Verdicts:
    # Measured from one of its own values, a flat window has no rounding error.
    origin = windows[:, 0]
    before = windows[:, :-1] - origin[:, None]
    reach = _DEVIATIONS * before.std(axis=1, ddof=1)
    return Verdicts(origin + before.mean(axis=1), reach, reach)


METHOD = Method(_SAMPLES + 1, _judge)
