"""The verdict on one sample: its band, its score, and the reason."""

import numpy as np

from offbeat.compiling import step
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
from offbeat.detect.ordinary import note_ordinary, plain_distance, room_for, trust_in_forecast, weight_of
from offbeat.detect.records import Reason
from offbeat.detect.rhythm import note_rhythm, predict_rhythm
from offbeat.detect.seasons import holiday_range, may_be_first_weekend, noise_at, seasonal_at
from offbeat.detect.sparse import may_be_stuck, most_by_chance, note_events
from offbeat.detect.tails import MIN_BLOCKS, record_peaks, skip_glitch
from offbeat.detect.views import clipped, look, short_range
from offbeat.units import FAR_PAST

MAX_SCORE = 1000.0
UNFORESEEN = 0.2
GRADUAL = 0.45  # A change is a drift if the long mean has come this close to the medium one.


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
    floor, first_weekend = low, may_be_first_weekend(model["profile"], time - model["first_time"], local)
    if first_weekend:
        floor = level + gain * holiday_range(model["profile"], time, local, lowest, highest)[0] + beat_low

    views, worst, error = scratch["views"], 0.0, (x - level - gain * seasonal - beat) / noise
    if model["limits_count"]:
        result["trend"], result["seasonal"] = level, gain * seasonal + beat
        result["expected"] = level + result["seasonal"]
        _draw_band(model, low, high, floor, noise * rule["margin"], result)
    by_chance, last = most_by_chance(model, time), model["previous"]
    is_as_near_as_can_be = 2 * abs(last - result["expected"]) < model["resolution"]
    note_events(model, time, x)
    if skip_glitch(model, time, error):
        _score_glitch(model, rule, error, scratch, result)
        return False
    look(model, x, low, high, floor, noise, scratch)
    if model["limits_count"]:
        _weigh(scratch, noise, weight_of(model, x, views[RESIDUAL] * noise))
        if by_chance >= 0:
            _excuse(x, 0.0, by_chance, may_be_stuck(model), scratch, result)
        elif is_as_near_as_can_be:
            _excuse(x, last, last, True, scratch, result)
        worst = _score(model, rule, scratch, result)

    learns = scratch["mark"] != UNLEARNED or not model["limits_count"]
    if worst <= 1 and learns:
        note_ordinary(model, x)
    if worst <= 1 and model["away_since"] == FAR_PAST:
        if holiday or (first_weekend and error < -model["usual"][RESIDUAL + 1]):
            error = views[RESIDUAL]
        follow(model, x, seasonal, noise * clipped(model, model["usual"], RESIDUAL, error))
    settled = track_departure(model, time, x - beat, seasonal, worst, views, scratch["mark"])
    note_rhythm(model, time, x - level - gain * seasonal, model["away_since"] == FAR_PAST and not settled)
    if (learns and not settled and not first_weekend and record_peaks(model, views)) or worst > 1:
        model["limits_due"] = True
    # Limits stand still during an outage, or it would end by becoming usual.
    if model["limits_due"] and model["away_since"] == FAR_PAST and model["blocks"] >= MIN_BLOCKS:
        update_limits(model, time, scratch)
    return settled


@step
def _draw_band(model: np.void, low: float, high: float, floor: float, width: float, result: np.void) -> None:
    """What is neither too far from the forecast nor too sudden. Whatever lies outside is an anomaly."""
    limits, mean = model["band_limits"], model["ordinary_mean"]
    plain, trust = plain_distance(model), trust_in_forecast(model)
    near_low, near_high = short_range(model, low, high)
    upper = min(
        high + room_for(width * limits[RESIDUAL], high - mean, 0.0, plain, trust),
        near_high + room_for(width * limits[SURPRISE], near_high - mean, near_high - high, plain, trust),
    )
    lower = max(
        floor - room_for(width * limits[RESIDUAL + 1], mean - floor, 0.0, plain, trust),
        near_low - room_for(width * limits[SURPRISE + 1], mean - near_low, floor - near_low, plain, trust),
    )
    result["upper"], result["lower"] = max(upper, high), min(lower, low)


@step
def _weigh(scratch: np.void, noise: float, weight: float) -> None:
    """An extreme value is evidence only if the forecast did not see it coming."""
    views, evidence = scratch["views"], scratch["evidence"]
    for tail in range(TAILS):
        of_value = tail // 2 == VALUE // 2 or tail // 2 == VALUE_MEAN // 2
        foreseen = of_value and views[RESIDUAL + tail % 2] * noise < UNFORESEEN * views[VALUE + tail % 2]
        evidence[tail] = 0.0 if foreseen else views[tail] * weight if is_momentary(tail) else views[tail]


@step
def _excuse(x: float, least: float, most: float, counts_flat_run: bool, scratch: np.void, result: np.void) -> None:
    """For series that move in whole steps, whose tails can be far finer than a step."""
    result["lower"], result["upper"] = min(result["lower"], least), max(result["upper"], most)
    for tail in range(TAILS):
        if least <= x <= most and not (tail == FLAT_RUN and counts_flat_run):
            scratch["evidence"][tail] = 0.0


@step
def _score_glitch(model: np.void, rule: np.void, error: float, scratch: np.void, result: np.void) -> None:
    for tail in range(TAILS):
        scratch["views"][tail] = scratch["evidence"][tail] = 0.0
    scratch["views"][RESIDUAL], scratch["evidence"][RESIDUAL + (error < 0)] = error, abs(error)
    _score(model, rule, scratch, result)


@step
def _score(model: np.void, rule: np.void, scratch: np.void, result: np.void) -> float:
    """Sets the score and reason by the rule's direction, and returns the score that either direction would give."""
    views, margin = scratch["views"], rule["margin"]
    worst = score = 0.0
    culprit = 0
    for tail in range(TAILS):
        ratio = scratch["evidence"][tail] / model["limits"][tail]
        worst = max(worst, ratio)
        if ratio > score and _matters(model, rule, tail, views[RESIDUAL]):
            if tail != PATTERN or score <= margin:  # Any other view gives a plainer reason.
                culprit = tail
            score = ratio
    result["score"] = min(score / margin, MAX_SCORE)
    if result["score"] > 1:
        size = scratch["evidence"][RESIDUAL + (views[RESIDUAL] < 0)] / margin
        result["reason"] = _reason(culprit, views[RESIDUAL], size, model)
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
