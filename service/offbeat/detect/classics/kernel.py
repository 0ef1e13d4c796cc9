"""The compiled loop that takes a classic's verdicts through the default detector's averages, rule and incidents."""

import math

import numpy as np
from numpy.typing import NDArray

from offbeat.detect import kernel as shared
from offbeat.detect.compiled import entry_point, step
from offbeat.detect.incidents import CLOSED, OPENED, advance_incident
from offbeat.detect.records import Reason, Status
from offbeat.detect.schedule import note_first_sample, note_gap
from offbeat.detect.summary import LARGEST_VALUE
from offbeat.units import FAR_PAST

# The fields of `Verdicts`, in the series' unit. NaN while it is learning.
VERDICT = np.dtype([("expected", "f8"), ("below", "f8"), ("above", "f8"), ("oddness", "f8")])

_MAX_SCORE = 1000.0


@step
def _if_it_matters(rule: np.void, departure: float) -> float:
    return abs(departure) if (rule["rises"] if departure > 0 else rule["falls"]) else 0.0


@step
def _take_verdict(rule: np.void, verdict: np.void, value: float, result: np.void) -> None:
    expected = result["expected"] = verdict["expected"]
    rounding = max(1e-12 * abs(expected), 1e-150)
    below, above = max(verdict["below"], rounding) * rule["margin"], max(verdict["above"], rounding) * rule["margin"]
    result["lower"], result["upper"] = expected - below, expected + above
    error = min(max(value, -LARGEST_VALUE), LARGEST_VALUE) - expected
    outside = _if_it_matters(rule, error / (above if error > 0 else below))
    result["score"] = min(max(outside, _if_it_matters(rule, verdict["oddness"]) / rule["margin"]), _MAX_SCORE)
    if result["score"] > 1:
        side = Reason.SPIKE.value if error > 0 else Reason.DROP.value
        result["reason"] = side if outside > 1 else Reason.UNUSUAL_PATTERN.value


@step
def _take_sample(model: np.void, rule: np.void, time: int, value: float, verdict: np.void, result: np.void) -> int:
    shared.start_result(model, rule, value, result)
    if model["count"]:
        note_gap(model, time - model["last_time"])
    else:
        note_first_sample(model, time, value)
    model["status"] = Status.LEARNING.value
    if not math.isnan(verdict["expected"]):
        model["status"] = Status.WATCHING.value
        _take_verdict(rule, verdict, value, result)
    if model["fit_failed"]:
        model["status"] = Status.FIT_FAILED.value
    shared.apply_rule(model, rule, value, result)
    event = advance_incident(model, time, value, result, rule["for_micros"])
    result["alert"] = event == OPENED
    model["count"] += 1
    model["last_time"], model["last_value"] = time, value
    model["non_negative"] = model["non_negative"] and value >= 0
    return event


@entry_point
def take_samples(
    models: NDArray[np.void],
    rules: NDArray[np.void],
    times: NDArray[np.int64],
    values: NDArray[np.float64],
    verdicts: NDArray[np.void],
    results: NDArray[np.void],
    closed: NDArray[np.void],
) -> int:
    """For one model and its rule. Returns how many incidents closed."""
    model, count = models[0], 0
    for i in range(len(times)):
        if _take_sample(model, rules[0], times[i], values[i], verdicts[i], results[i]) == CLOSED:
            closed[count] = model["incident"]
            count += 1
            model["incident"]["started_at"] = FAR_PAST
    return count
