"""The compiled loop over series and samples: averages, the detector's verdict, the rule, and incidents."""

import math

import numpy as np
from numpy.typing import NDArray

from offbeat.compiling import entry_point, step
from offbeat.detect.handover import adapt_to_profile
from offbeat.detect.incidents import CLOSED, OPENED, UNCHANGED, advance_incident, close_incident
from offbeat.detect.judge import MAX_SCORE, judge
from offbeat.detect.level import forget_errors
from offbeat.detect.prefetch import prefetch_model
from offbeat.detect.records import Ending, Reason, Status
from offbeat.detect.rhythm import find_rhythm, rebase_rhythm
from offbeat.detect.schedule import note_first_sample, note_gap, request_fit_if_due
from offbeat.detect.summary import LARGEST_VALUE
from offbeat.detect.tails import forget_peaks_above
from offbeat.detect.verdicts import take_verdict
from offbeat.units import FAR_PAST

LARGEST_FLOAT = float(np.finfo(np.float64).max)
PREFETCH_AHEAD = 2


@step
def _blend(mean: float, value: float, rate: float) -> float:
    # In halves, since the difference of two finite values can overflow.
    change = rate * (value / 2 - mean / 2)
    return min(max(mean + change + change, -LARGEST_FLOAT), LARGEST_FLOAT)


@step
def _start_result(model: np.void, rule: np.void, value: float, result: np.void) -> None:
    first = model["count"] == 0
    model["cma"] = result["cma"] = value if first else _blend(model["cma"], value, 1 / (model["count"] + 1))
    model["ema"] = result["ema"] = value if first else _blend(model["ema"], value, rule["ema_rate"])
    result["expected"] = result["lower"] = result["upper"] = math.nan
    result["score"] = result["trend"] = result["seasonal"] = math.nan


@step
def _apply_rule(model: np.void, rule: np.void, value: float, result: np.void) -> None:
    """Applies `min_change`, `min` and `max` to the band and the verdict."""
    expected = result["expected"]
    if not math.isnan(expected):
        if model["non_negative"]:
            expected = result["expected"] = max(expected, 0.0)
        least = max(rule["min_absolute"], rule["min_relative"] * abs(expected))
        result["lower"] = max(min(result["lower"], expected - least), 0.0 if model["non_negative"] else -LARGEST_FLOAT)
        result["upper"] = min(max(result["upper"], expected + least), LARGEST_FLOAT)
        if abs(value - expected) < least:
            result["score"] = min(result["score"], abs(value - expected) / least)
            result["reason"] = Reason.NONE.value
        result["lower"] = min(max(result["lower"], rule["min"]), rule["max"])
        result["upper"] = min(max(result["upper"], rule["min"]), rule["max"])
    if not rule["min"] <= value <= rule["max"]:
        above = value > rule["max"]
        bound = rule["max"] if above else rule["min"]
        breach = 1.01 + abs(value - bound) / max(abs(bound), abs(value))
        result["score"] = min(result["score"] if result["score"] > breach else breach, MAX_SCORE)
        result["reason"] = Reason.ABOVE_MAX.value if above else Reason.BELOW_MIN.value


@step
def take_profile(model: np.void, profile: np.void, time: int, local: int) -> None:
    model["fit_failed"] = not profile["fitted"]
    if profile["fitted"]:
        rebase_rhythm(model, profile, local - time)
        adapt_to_profile(model, profile, time, local)
        model["profile"] = profile
    error_scale = find_rhythm(model, time)
    if error_scale < math.inf:
        forget_errors(model)
        forget_peaks_above(model, error_scale)
    model["profile_through"] = model["fit_through"]
    model["fit_since"] = model["fit_through"] = model["fit_applies"] = FAR_PAST


@step
def take_sample(
    model: np.void,
    rule: np.void,
    time: int,
    local: int,
    holiday: bool,
    value: float,
    result: np.void,
    scratch: np.void,
) -> int:
    """Fills in the sample's result, and says what became of the model's incident."""
    _start_result(model, rule, value, result)
    if model["count"]:
        note_gap(model, time - model["last_time"])
    else:
        note_first_sample(model, time, value)
    event, settled = UNCHANGED, False
    if rule["watch"]:
        if scratch["is_classic"]:
            take_verdict(rule, scratch["verdict"], value, result)
        else:
            bounded = min(max(value, -LARGEST_VALUE), LARGEST_VALUE)
            settled = judge(model, rule, time, local, holiday, bounded, result, scratch)
        status = Status.LEARNING.value if math.isnan(result["score"]) else Status.WATCHING.value
        model["status"] = Status.FIT_FAILED.value if model["fit_failed"] else status
        _apply_rule(model, rule, value, result)
        was_open = model["incident"]["started_at"] != FAR_PAST
        if settled and was_open and result["reason"] < Reason.ABOVE_MAX.value:
            close_incident(model, time, Ending.NEW_LEVEL.value)
            event = CLOSED
        else:
            event = advance_incident(model, time, value, result, rule["for_micros"])
        result["alert"] = event == OPENED
    else:
        model["status"] = Status.UNWATCHED.value
    model["count"] += 1
    model["last_time"], model["last_value"] = time, value
    model["non_negative"] = model["non_negative"] and value >= 0
    if rule["watch"] and not scratch["is_classic"]:
        request_fit_if_due(model, time)
    return event


@entry_point
def score_all(
    models: NDArray[np.void],
    rows: NDArray[np.int64],
    rules: NDArray[np.void],
    rule_ids: NDArray[np.int64],
    offsets: NDArray[np.int64],
    times: NDArray[np.int64],
    local: NDArray[np.int64],
    holiday: NDArray[np.bool_],
    values: NDArray[np.float64],
    marks: NDArray[np.uint8],
    verdicts: NDArray[np.void],
    profiles: NDArray[np.void],
    profile_rows: NDArray[np.int64],
    done: NDArray[np.int64],
    results: NDArray[np.void],
    incidents: NDArray[np.void],
    incident_series: NDArray[np.int64],
    scratches: NDArray[np.void],
) -> int:
    reported, scratch = 0, scratches[0]
    scratch["is_classic"] = len(verdicts) > 0
    for k in range(len(rows)):
        prefetch_model(models[rows[min(k + PREFETCH_AHEAD, len(rows) - 1)]])
        model, rule, profile_row = models[rows[k]], rules[rule_ids[k]], profile_rows[k]
        if model["fit_through"] == FAR_PAST:
            profile_row = -1
        changed = False
        for i in range(offsets[k], offsets[k + 1]):
            if model["fit_through"] != FAR_PAST and times[i] >= model["fit_applies"]:
                if profile_row < 0:
                    break
                take_profile(model, profiles[profile_row], times[i], local[i])
                profile_row = -1
            scratch["mark"] = marks[i]
            if scratch["is_classic"]:
                scratch["verdict"] = verdicts[i]
            event = take_sample(model, rule, times[i], local[i], holiday[i], values[i], results[i], scratch)
            done[k] += 1
            changed = event != CLOSED and (changed or event != UNCHANGED)
            if event == CLOSED:
                incidents[reported], incident_series[reported] = model["incident"], k
                reported += 1
                model["incident"]["started_at"] = FAR_PAST
        if changed:
            incidents[reported], incident_series[reported] = model["incident"], k
            reported += 1
    return reported
