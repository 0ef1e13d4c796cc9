"""The ways of looking at one sample. Each is a size that stays small while the series behaves as it used to."""

import math

import numpy as np
from numpy.typing import NDArray

from offbeat.compiling import step
from offbeat.detect.model import (
    FLAT_RUN,
    JUMP,
    LONG_MEAN,
    MEDIUM_MEAN,
    PATTERN,
    RESIDUAL,
    SURPRISE,
    VALUE,
    VALUE_MEAN,
    VOLATILITY,
)
from offbeat.units import FAR_PAST

SVM_GAMMA = 0.1
SVM_REACH = 4.0  # In σ. Anything larger or noisier is for the other views to judge.
# How many samples each memory spans.
SHORT, RECENT, MEDIUM, VOLATILE, LONG, SETTLED = 3, 4, 12, 16, 48, 256
CLIP_PEAKS = 2.0  # A memory takes in at most this many past peaks, so that one huge value can't fill it.
CLIP_JITTERS = 5.0  # The same for the mean change between errors.
STRAIGHT_SHARE = 0.25  # What a sample on a straight line adds to a flat run. Most such lines only bridge a short gap.
CHANCE_TEXTURE = 0.13  # How much the logarithm of a steady noise varies, which regular slots can hide from the SVM.
LEAST_TEXTURE = 1 / 8  # Keeps the logarithm of a noise that has died away finite.


@step
def clipped(model: np.void, peaks: NDArray[np.float64], view: int, size: float) -> float:
    reach = CLIP_PEAKS * max(peaks[view], peaks[view + 1]) if model["limits_count"] else math.inf
    return min(max(size, -reach), reach)


@step
def samples_seen(model: np.void) -> int:
    seen: int = model["count"] - model["tails_from_count"]
    return max(seen, 1)


@step
def _beyond(x: float, low: float, high: float) -> float:
    return x - min(max(x, low), high)


@step
def _borne_out(mean: float, latest: float) -> float:
    """A mean counts only as far as the latest samples bear it out, or it would prolong every outage."""
    return max(min(mean, 2 * latest), 0.0) + min(max(mean, 2 * latest), 0.0)


@step
def short_range(model: np.void, low: float, high: float) -> tuple[float, float]:
    """Where the next sample would be no surprise: where the last few were, or where the season takes them."""
    recent, error = model["recent_value"], model["recent_error"]
    if model["away_since"] != FAR_PAST:  # Nor is the end of an outage a surprise.
        return min(low + error, recent, low), max(high + error, recent, high)
    return min(low + error, recent), max(high + error, recent)


@step
def look(model: np.void, x: float, low: float, high: float, floor: float, noise: float, scratch: np.void) -> None:
    """Fills in the views of a sample, and updates their memories.

    It was expected between `low` and `high`, and may come down to `floor` if it does so gently.
    """
    views = scratch["views"]
    views[VALUE], views[RESIDUAL] = x - model["centre"], _beyond(x, floor, high) / noise
    _look_for_surprise(model, x, low, high, noise, views)
    _look_at_means(model, views)
    for tail in range(0, VOLATILITY, 2):
        views[tail + 1] = -views[tail]
    _look_for_flat_run(model, x, views)
    views[PATTERN] = _pattern(model["profile"], _features(model, views), scratch["svm_terms"])


@step
def _look_for_surprise(
    model: np.void, x: float, low: float, high: float, noise: float, views: NDArray[np.float64]
) -> None:
    near_low, near_high = short_range(model, low, high)
    surprise = views[SURPRISE] = _beyond(x, near_low, near_high) / noise
    usual_part = clipped(model, model["usual"], SURPRISE, surprise)

    least_scale = (model["usual"][VOLATILITY] + model["resolution"]) / 4
    views[JUMP] = surprise / (model["jump_scale"] + least_scale) if model["limits_count"] else 0.0
    _note_noise(model, surprise, usual_part, (x - (low + high) / 2) / noise)

    believed, error = x - (surprise - usual_part) * noise, views[RESIDUAL] * noise
    if model["away_since"] != FAR_PAST and 2 * abs(error) < abs(model["recent_error"]):  # Back where it was expected.
        _note_recovery(model, views[RESIDUAL], model["recent_error"] / noise)
        model["recent_error"], model["recent_value"] = error, x
    else:
        model["recent_error"] += (_beyond(believed, low, high) - model["recent_error"]) / RECENT
        model["recent_value"] += (believed - model["recent_value"]) / RECENT
    views[VOLATILITY] = min(model["volatility"], 8 * abs(surprise))


@step
def _note_recovery(model: np.void, error: float, recent_error: float) -> None:
    """After a clean return from far out, the memories of the outage would go on flagging normal samples."""
    usual = max(model["usual"][RESIDUAL], model["usual"][RESIDUAL + 1])
    if abs(error) < usual and abs(recent_error) > 2 * usual:
        model["short_mean"] = model["medium_mean"] = model["long_mean"] = model["value_mean"] = 0.0
        model["volatility"] = min(model["volatility"], model["usual"][VOLATILITY])


@step
def _note_noise(model: np.void, surprise: float, usual_part: float, error: float) -> None:
    seen, change = samples_seen(model), error - model["last_error"]
    model["last_error"], model["last_jitter"] = error, abs(change)
    if not model["limits_count"] or abs(surprise) < 2 * model["band_limits"][SURPRISE + (surprise < 0)]:
        swing = abs(clipped(model, model["reach"], SURPRISE, surprise))
        model["volatility"] += (swing - model["volatility"]) / min(VOLATILE, seen)
    # A dead sensor is not a calm one, even once its run has been accepted and is no longer counted.
    if abs(model["flat_run"]) >= 2 * STRAIGHT_SHARE and model["resolution"] < model["usual"][VOLATILITY]:
        return
    model["jump_scale"] += (abs(usual_part) - model["jump_scale"]) / min(LONG, seen)
    count = model["noise_samples"] = model["noise_samples"] + 1
    known = count > VOLATILE and model["settled_noise"] > 0
    jitter = min(abs(change), CLIP_JITTERS * model["settled_noise"] if known else math.inf)
    model["recent_noise"] += (jitter - model["recent_noise"]) / min(VOLATILE, count)
    if model["away_since"] == FAR_PAST or not known:
        model["settled_noise"] += (jitter - model["settled_noise"]) / min(SETTLED, count)
    if count <= VOLATILE:
        _clip_first_jitters(model, jitter, count)


@step
def _clip_first_jitters(model: np.void, jitter: float, count: int) -> None:
    """Once there is a scale to clip by. Or a spike's rise and fall would pass for noise that has since died away."""
    largest = model["largest_jitters"]
    if count == 1:
        largest[0] = largest[1] = 0.0
    largest[0], largest[1] = max(largest[0], jitter), max(largest[1], min(largest[0], jitter))
    others = model["settled_noise"] * count - largest[0] - largest[1]
    if count == VOLATILE and others > 1e-9 * largest[0]:
        most = CLIP_JITTERS * others / (count - 2)
        model["recent_noise"] = model["settled_noise"] = (
            others + min(largest[0], most) + min(largest[1], most)
        ) / count


@step
def _look_at_means(model: np.void, views: NDArray[np.float64]) -> None:
    residual = clipped(model, model["reach"], RESIDUAL, views[RESIDUAL])
    model["short_mean"] += (residual - model["short_mean"]) / SHORT
    model["medium_mean"] += (residual - model["medium_mean"]) / MEDIUM
    model["long_mean"] += (residual - model["long_mean"]) / LONG
    model["value_mean"] += (clipped(model, model["reach"], VALUE, views[VALUE]) - model["value_mean"]) / MEDIUM
    latest = _borne_out(model["short_mean"], views[RESIDUAL])
    views[MEDIUM_MEAN] = _borne_out(model["medium_mean"], latest)
    views[LONG_MEAN] = _borne_out(model["long_mean"], latest)
    views[VALUE_MEAN] = _borne_out(model["value_mean"], views[VALUE])


@step
def _look_for_flat_run(model: np.void, x: float, views: NDArray[np.float64]) -> None:
    """A straight line counts too: it is what a collector that interpolates makes of a dead sensor."""
    change = x - model["previous"]
    straight = abs(change - model["last_change"]) < model["usual"][VOLATILITY] / 50 + 1e-14 * abs(x)
    longer = model["flat_run"] + (STRAIGHT_SHARE if change else 1.0)
    views[FLAT_RUN] = model["flat_run"] = longer if straight or not change else 0.0
    model["previous"], model["last_change"] = x, change
    if change and (abs(change) < model["resolution"] or not model["resolution"]):
        model["resolution"] = abs(change)


@step
def _features(model: np.void, views: NDArray[np.float64]) -> tuple[float, float, float]:
    """What the SVM sees: where the last dozen samples lay, how far from their forecast, and how noisy they were."""
    texture = math.log(LEAST_TEXTURE + model["recent_noise"] / (model["settled_noise"] + 1e-150))
    return views[VALUE_MEAN] + model["centre"] - model["level"], views[MEDIUM_MEAN], texture


@step
def _pattern(profile: np.void, features: tuple[float, float, float], terms: NDArray[np.float64]) -> float:
    """The OneClassSVM's kernel sum as a distance. As a log-sum-exp it keeps growing where the plain sum reaches 0."""
    if not profile["support_vectors"]:
        return 0.0
    centre, scale = profile["svm_centre"], profile["svm_scale"]
    point = (
        min(max((features[0] - centre[0]) / scale[0], -SVM_REACH), SVM_REACH),
        min(max((features[1] - centre[1]) / scale[1], -SVM_REACH), SVM_REACH),
        min(max((features[2] - centre[2]) / max(scale[2], CHANCE_TEXTURE), -1e6), SVM_REACH),
    )
    # Loops of their own, since the processor takes the first and the third several vectors at a time.
    vectors, count, top, total = profile["svm_vectors"], profile["support_vectors"], -math.inf, 0.0
    for i in range(count):
        distance = (point[0] - vectors[0, i]) ** 2 + (point[1] - vectors[1, i]) ** 2 + (point[2] - vectors[2, i]) ** 2
        terms[i] = profile["svm_log_weights"][i] - SVM_GAMMA * distance
    for i in range(count):
        top = max(top, terms[i])
    for i in range(count):
        terms[i] = _decay(top - terms[i])
    for i in range(count):
        total += terms[i]
    return math.sqrt(max(-top - math.log(total), 0.0))


@step
def _decay(x: float) -> float:
    """exp(−x) to six places, as a power of its series. `exp` would take a third of the detector's time.

    >>> max(abs(_decay(x / 10) - math.exp(-x / 10)) for x in range(1000)) < 1e-6
    True
    """
    part = min(x, 32.0) / 32
    return (1 - part * (1 - part * (1 / 2 - part * (1 / 6 - part * (1 / 24))))) ** 32
