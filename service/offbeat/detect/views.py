"""The forecast of one sample, the ways of looking at its error, and the verdict."""

import math

import numpy as np

from offbeat.detect.compiled import step
from offbeat.detect.incidents import quiet_samples
from offbeat.detect.model import (
    FLAT_RUN,
    LONG_MEAN,
    MEDIUM_MEAN,
    PATTERN,
    RESIDUAL,
    SHORT_MEAN,
    SURPRISE,
    SVM_FEATURES,
    TAILS,
    VALUE,
    VOLATILITY,
)
from offbeat.detect.records import Reason
from offbeat.detect.seasons import noise_at, seasonal_at
from offbeat.detect.tails import MIN_BLOCKS, record_peaks, update_limits
from offbeat.units import DAY, FAR_PAST

MAX_SCORE = 1000.0
SVM_GAMMA = 0.1
MEAN_RATES = (1 / 3, 1 / 12, 1 / 48)


@step
def _pattern(profile: np.void, features: tuple[float, float, float]) -> float:
    top, total = -math.inf, 0.0
    for vector in range(profile["support_vectors"]):
        distance = 0.0
        for k in range(SVM_FEATURES):
            scaled = min(max((features[k] - profile["svm_centre"][k]) / profile["svm_scale"][k], -1e6), 1e6)
            distance += (scaled - profile["svm_vectors"][vector, k]) ** 2
        term = profile["svm_log_weights"][vector] - SVM_GAMMA * distance
        total = total * math.exp(top - term) + 1 if term > top else total + math.exp(term - top)
        top = max(top, term)
    return math.sqrt(max(-top - math.log(total), 0.0)) if total else 0.0


@step
def judge(
    model: np.void, rule: np.void, time: int, local: int, holiday: bool, x: float, result: np.void, scratch: np.ndarray
) -> bool:
    """Scores a sample and then learns from it. True if a lasting change has just become the new level."""
    profile, views, limits, means = model["profile"], model["views"], model["limits"], model["means"]
    seasonal, slack = seasonal_at(profile, time, local, holiday)
    noise = noise_at(profile, local)
    if model["count"] == 0:
        model["level"] = model["centre"] = x
        return False
    growth = profile["slope"] * (time - model["last_time"])
    model["level"] += growth
    model["centre"] += growth
    expected = model["level"] + seasonal
    residual = math.copysign(max(abs(x - expected) - slack, 0.0), x - expected) / noise
    ready = model["blocks"] >= MIN_BLOCKS
    floor = 1e-9 * abs(expected) + 1e-150
    bound = 1.5 * max(model["usual"][RESIDUAL], model["usual"][RESIDUAL + 1]) if ready else math.inf
    clipped = min(max(residual, -bound), bound)
    surprise = residual - model["fast_mean"]
    model["fast_mean"] += 0.3 * (clipped - model["fast_mean"])
    views[VALUE], views[RESIDUAL], views[SURPRISE] = x - model["centre"], residual, surprise
    for k in range(3):
        means[k] += MEAN_RATES[k] * (clipped - means[k])
        views[SHORT_MEAN + 2 * k] = means[k] if means[k] * residual > 0 else 0.0
    for tail in range(0, VOLATILITY, 2):
        views[tail + 1] = -views[tail]
    model["volatility"] += (min(abs(surprise), bound) - model["volatility"]) / 24
    views[VOLATILITY] = model["volatility"]
    model["flat_run"] = model["flat_run"] + 1 if x == model["last_value"] else 0
    views[FLAT_RUN] = model["flat_run"]
    views[PATTERN] = _pattern(profile, (x - model["level"], residual, model["fast_mean"]))

    score, worst, away = 0.0, 0, False
    if ready:
        for tail in range(TAILS):
            limit = max(limits[tail], 24.0 if tail == FLAT_RUN else 3.0 if tail == PATTERN else floor)
            if SHORT_MEAN <= tail <= VOLATILITY:
                limit = max(limit, model["usual"][RESIDUAL] * (0.5 if model["count"] > 500 else 2.0))
            ratio = views[tail] / (limit * rule["margin"])
            away = away or ratio > 1
            rising = tail % 2 == 0 if tail < VOLATILITY else residual >= 0
            if ratio > score and (rule["rises"] if rising else rule["falls"]):
                score, worst = ratio, tail
        result["expected"], result["trend"], result["seasonal"] = expected, model["level"], seasonal
        result["upper"] = expected + slack + max(limits[RESIDUAL], floor) * rule["margin"] * noise
        result["lower"] = expected - slack - max(limits[RESIDUAL + 1], floor) * rule["margin"] * noise
        result["score"] = min(score, MAX_SCORE)
        if score > 1:
            result["reason"] = _reason(worst)

    settled = False
    model["away_shift"] += (x - expected - model["away_shift"]) / 12
    if away:
        model["away_quiet"] = 0
        if model["away_since"] == FAR_PAST:
            model["away_since"] = time
        if time - model["away_since"] >= max(min(DAY, (time - model["first_time"]) // 4), 7 * model["step"]):
            model["level"] += model["away_shift"]
            model["centre"] += model["away_shift"]
            model["fast_mean"] = means[0] = means[1] = means[2] = 0.0
            settled = True
    else:
        model["away_quiet"] += 1
        rate = max(1 / (model["count"] + 1), min(model["step"] / DAY * (1 if profile["stationary"] else 2), 0.1))
        model["level"] += rate * clipped * noise
        model["centre"] += max(1 / (model["count"] + 1), rate / 4) * (x - model["centre"])
    if settled or model["away_quiet"] >= quiet_samples(model["step"]):
        model["away_since"] = FAR_PAST
    if (record_peaks(model) and model["away_since"] == FAR_PAST) or settled:
        update_limits(model, scratch)
    return settled


@step
def _reason(tail: int) -> int:
    if tail < MEDIUM_MEAN:
        return Reason.DROP.value if tail % 2 else Reason.SPIKE.value
    if tail < VOLATILITY:
        return Reason.LEVEL_SHIFT.value if tail < LONG_MEAN else Reason.DRIFT.value
    if tail == PATTERN:
        return Reason.UNUSUAL_PATTERN.value
    return Reason.NOISIER.value if tail == VOLATILITY else Reason.STUCK.value


@step
def install(model: np.void, profile: np.void, time: int, local: int) -> None:
    """Prepares the model's state for a new profile."""
    old = model["profile"]
    for hour in range(24):
        back = hour * max(DAY // 24, model["step"])
        before, _ = seasonal_at(old, time - back, local - back, False)
        after, _ = seasonal_at(profile, time - back, local - back, False)
        model["level"] += (before - after) / 24
    change = math.log(profile["unexplained"] / old["unexplained"])
    if abs(change) > 0.4:
        for tail in range(RESIDUAL, VOLATILITY):
            if tail // 2 != SURPRISE // 2:
                for block in range(model["blocks"]):
                    model["log_peaks"][tail, block] += change
