"""Turns the verdict of a classic detector, which is made outside the kernel, into a band, a score and a reason."""

import math

import numpy as np

from offbeat.compiling import step
from offbeat.detect.judge import MAX_SCORE
from offbeat.detect.records import Reason
from offbeat.detect.summary import LARGEST_VALUE


@step
def _if_it_matters(rule: np.void, departure: float) -> float:
    return abs(departure) if (rule["rises"] if departure > 0 else rule["falls"]) else 0.0


@step
def take_verdict(rule: np.void, verdict: np.void, value: float, result: np.void) -> None:
    if math.isnan(verdict["expected"]):
        return
    expected = result["expected"] = verdict["expected"]
    rounding = max(1e-12 * abs(expected), 1e-150)
    below, above = max(verdict["below"], rounding) * rule["margin"], max(verdict["above"], rounding) * rule["margin"]
    result["lower"], result["upper"] = expected - below, expected + above
    error = min(max(value, -LARGEST_VALUE), LARGEST_VALUE) - expected
    outside = _if_it_matters(rule, error / (above if error > 0 else below))
    result["score"] = min(max(outside, _if_it_matters(rule, verdict["oddness"]) / rule["margin"]), MAX_SCORE)
    if result["score"] > 1:
        side = Reason.SPIKE.value if error > 0 else Reason.DROP.value
        result["reason"] = side if outside > 1 else Reason.UNUSUAL_PATTERN.value
