"""The verdict on one sample: its band, its score, and the reason."""

import math

import numpy as np

from offbeat.detect.compiled import step
from offbeat.detect.lessons import UNLEARNED
from offbeat.detect.level import advance_level, follow, track_departure
from offbeat.detect.limits import is_momentary, update_limits
from offbeat.detect.model import (
    FLAT_RUN,
    MEDIUM_MEAN,
    PATTERN,
    RESIDUAL,
    SURPRISE,
    TAILS,
    VALUE,
    VALUE_MEAN,
    VOLATILITY,
)
from offbeat.detect.records import Reason
from offbeat.detect.rhythm import note_rhythm, predict_rhythm
from offbeat.detect.seasons import holiday_range, noise_at, seasonal_at
from offbeat.detect.tails import MIN_BLOCKS, record_peaks
from offbeat.detect.views import clipped, look, note_ordinary, short_range
from offbeat.units import FAR_PAST

MAX_SCORE = 1000.0
MAX_TRUST = 20.0
UNFORESEEN = 0.2
GRADUAL = 0.7  # A change is a drift if the long mean has come this close to the medium one.


@step
def judge(
    model: np.void, rule: np.void, time: int, local: int, holiday: bool, x: float, result: np.void, scratch: np.void
) -> bool:
    """Scores a sample and then learns from it. True if a lasting change has just become the new level."""
    if model["count"] == 0:
        model["level"] = model["centre"] = model["recent_value"] = model["ordinary_mean"] = model["previous"] = x
        model["tails_from_time"] = time
        return False
    seasonal, slack = seasonal_at(model["profile"], time, local, holiday)
    lowest, highest = seasonal - slack, seasonal + slack
    if holiday:
        lowest, highest = holiday_range(model["profile"], time, local, lowest, highest)
    beat, beat_low, beat_high = predict_rhythm(model, time)
    advance_level(model, time, x - beat, seasonal)
    level, gain, noise = model["level"], model["gain"], noise_at(model["profile"], local)
    low, high = level + gain * lowest + beat_low, level + gain * highest + beat_high

    views, worst = scratch["views"], 0.0
    if model["limits_count"]:
        result["trend"], result["seasonal"] = level, gain * seasonal + beat
        result["expected"] = level + result["seasonal"]
        _draw_band(model, low, high, noise * rule["margin"], result)
    look(model, x, low, high, noise, scratch)
    if model["limits_count"]:
        distance = max(abs(x - model["ordinary_mean"]), abs(views[RESIDUAL]) * noise * _trust(model))
        scratch["deviations"] = distance / (math.sqrt(model["ordinary_variance"]) + 1e-150)
        _weigh(scratch, noise)
        worst = _score(model, rule, scratch, result)

    learns = scratch["mark"] != UNLEARNED or not model["limits_count"]
    if worst <= 1 and learns:
        note_ordinary(model, x)
    if worst <= 1 and model["away_since"] == FAR_PAST:
        error = views[RESIDUAL] if holiday else (x - level - gain * seasonal - beat) / noise
        follow(model, x, seasonal, noise * clipped(model, model["usual"], RESIDUAL, error))
    settled = track_departure(model, time, x - beat, seasonal, worst, views, scratch["mark"])
    note_rhythm(model, time, x - level - gain * seasonal, model["away_since"] == FAR_PAST and not settled)
    if (learns and not settled and record_peaks(model, views)) or worst > 1:
        model["limits_due"] = True
    # Limits stand still during an outage, or it would end by becoming usual.
    if model["limits_due"] and model["away_since"] == FAR_PAST and model["blocks"] >= MIN_BLOCKS:
        update_limits(model, time, scratch)
    return settled


@step
def _trust(model: np.void) -> float:
    """How many times closer the forecast comes than a plain mean would."""
    trust: float = MAX_TRUST if model["rhythm"]["lag"] else min(1 / model["profile"]["unexplained"], MAX_TRUST)
    return trust


@step
def _draw_band(model: np.void, low: float, high: float, width: float, result: np.void) -> None:
    """What is neither too far from the forecast nor too sudden. Whatever lies outside is an anomaly."""
    limits, wider = model["band_limits"], width * model["ordinary_leeway"]
    near_low, near_high = short_range(model, low, high)
    ordinary = model["ordinary_deviations"] * math.sqrt(model["ordinary_variance"])
    upper = min(high + width * limits[RESIDUAL], near_high + width * limits[SURPRISE])
    lower = max(low - width * limits[RESIDUAL + 1], near_low - width * limits[SURPRISE + 1])
    ordinary_upper = min(high + wider * limits[RESIDUAL], near_high + wider * limits[SURPRISE])
    ordinary_lower = max(low - wider * limits[RESIDUAL + 1], near_low - wider * limits[SURPRISE + 1])
    ordinary_upper = min(ordinary_upper, model["ordinary_mean"] + ordinary, high + ordinary / _trust(model))
    ordinary_lower = max(ordinary_lower, model["ordinary_mean"] - ordinary, low - ordinary / _trust(model))
    result["upper"], result["lower"] = max(upper, ordinary_upper, high), min(lower, ordinary_lower, low)


@step
def _weigh(scratch: np.void, noise: float) -> None:
    """An extreme value is evidence only if the forecast did not see it coming."""
    views, evidence = scratch["views"], scratch["evidence"]
    for tail in range(TAILS):
        of_value = tail // 2 == VALUE // 2 or tail // 2 == VALUE_MEAN // 2
        foreseen = of_value and views[RESIDUAL + tail % 2] * noise < UNFORESEEN * views[VALUE + tail % 2]
        evidence[tail] = 0.0 if foreseen else views[tail]
    if abs(views[RESIDUAL]) * noise < UNFORESEEN * abs(views[VALUE]):
        evidence[PATTERN] = 0.0


@step
def _score(model: np.void, rule: np.void, scratch: np.void, result: np.void) -> float:
    """Sets the score and reason by the rule's direction, and returns the score that either direction would give."""
    views = scratch["views"]
    worst = score = 0.0
    culprit = 0
    # A value that the series has often had lately needs stronger evidence, unless the departure lasts.
    ordinary = scratch["deviations"] < model["ordinary_deviations"]
    for tail in range(TAILS):
        ratio = scratch["evidence"][tail] / model["limits"][tail]
        if ordinary and is_momentary(tail):
            ratio /= model["ordinary_leeway"]
        worst = max(worst, ratio)
        if ratio > score and _matters(model, rule, tail, views[RESIDUAL]):
            score, culprit = ratio, tail
    margin = rule["margin"]
    result["score"] = min(score / margin, MAX_SCORE)
    if result["score"] > 1:
        result["reason"] = _reason(culprit, views[RESIDUAL], views[RESIDUAL + (views[RESIDUAL] < 0)] / margin, model)
    either: float = worst / margin
    return either


@step
def _matters(model: np.void, rule: np.void, tail: int, residual: float) -> bool:
    if tail < VOLATILITY or (rule["rises"] and rule["falls"]):
        return bool(rule["falls"] if tail % 2 and tail < VOLATILITY else rule["rises"])
    # These views have no side of their own.
    side = 1.0 if rule["rises"] else -1.0
    return bool(side * residual >= 0 and side * model["medium_mean"] >= 0)


@step
def _reason(tail: int, residual: float, size: float, model: np.void) -> int:
    if tail == FLAT_RUN:
        return Reason.STUCK.value
    if tail >= MEDIUM_MEAN and size > model["limits"][RESIDUAL + (residual < 0)]:  # The plainest reason wins.
        tail = RESIDUAL + (residual < 0)
    if tail < MEDIUM_MEAN:
        return Reason.DROP.value if tail % 2 else Reason.SPIKE.value
    if tail < VOLATILITY:
        gradual = abs(model["long_mean"]) > GRADUAL * abs(model["medium_mean"])
        return Reason.DRIFT.value if gradual else Reason.LEVEL_SHIFT.value
    return Reason.UNUSUAL_PATTERN.value if tail == PATTERN else Reason.NOISIER.value
