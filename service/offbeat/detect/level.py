"""The forecast's moving parts: the level, the strength of the seasons, and what happens after a lasting change."""

import math

import numpy as np

from offbeat.compiling import step
from offbeat.detect.incidents import calm_of, quiet_samples
from offbeat.detect.lessons import NEW_NORMAL, NEW_NORMAL_ENDS, UNLEARNED
from offbeat.detect.model import MEDIUM_MEAN, RESIDUAL, SURPRISE, TAILS, VALUE, VALUE_MEAN, VOLATILITY
from offbeat.detect.tails import opposite, restart_tails, scale_tails
from offbeat.units import DAY, FAR_PAST, HOUR

# By the verdict of the stationarity tests: how long the level takes to follow a change, and the most that it follows
# one sample.
STEADY_LEVEL, MOVING_LEVEL = (DAY, 0.1), (12 * HOUR, 0.25)
# Anomalies that last this long are the new normal. A young series waits only a share of its age.
NEW_LEVEL_MICROS = DAY
NEW_LEVEL_STEPS = 7
NEW_LEVEL_AGE_SHARE = 4
MIN_GAIN_CHANGE = 0.15
LEAST_WIDENING = 1.25
FORMER_LEVEL_WAITS = 7  # For this many such waits, going back to the old level is no anomaly.


@step
def advance_level(model: np.void, time: int, x: float, seasonal: float) -> None:
    """Carries the level to the sample's time, and back to the former level if the series has plainly returned there."""
    growth = model["profile"]["slope"] * (time - model["last_time"])
    model["level"] += growth
    model["centre"] += growth
    model["recent_value"] += growth
    if time >= model["former_until"]:
        return
    model["former_level"] += growth
    current = abs(x - model["level"] - model["gain"] * seasonal)
    former = abs(x - model["former_level"] - model["former_gain"] * seasonal)
    model["current_error"] += (current - model["current_error"]) * 0.8
    model["former_error"] += (former - model["former_error"]) * 0.8
    usual = max(model["usual"][RESIDUAL], model["usual"][RESIDUAL + 1])
    if current > usual and former < current / 2 and model["former_error"] < model["current_error"]:
        # One stray sample may do this, so the way back stays open for a moment.
        _move_level(model, model["former_level"], model["former_gain"], time + 8 * model["step"])
        if model["widening"] != 1:
            model["widening"] = 1 / model["widening"]
            scale_tails(model, model["widening"])


@step
def _move_level(model: np.void, level: float, gain: float, former_until: int) -> None:
    model["centre"] += level - model["level"]
    model["recent_value"] += level - model["level"]
    model["ordinary_mean"] += level - model["level"]
    model["former_level"], model["former_gain"], model["former_until"] = model["level"], model["gain"], former_until
    model["level"], model["gain"] = level, gain
    model["former_error"] = model["current_error"] = model["value_mean"] = 0.0
    forget_errors(model)


@step
def forget_errors(model: np.void) -> None:
    model["recent_error"] = model["short_mean"] = model["medium_mean"] = model["long_mean"] = 0.0
    model["noise_samples"] = 0  # Or a better forecast would pass for noise that has died away.


@step
def follow(model: np.void, x: float, seasonal: float, error: float) -> None:
    """Learns from a normal sample, whose error the caller has clipped."""
    horizon, most = STEADY_LEVEL if model["profile"]["stationary"] else MOVING_LEVEL
    rate, at_first = min(model["step"] / horizon, most), 1 / (model["count"] - model["glitches"] + 1)
    model["level"] += max(rate, at_first) * error
    reach = 2 * max(model["reach"][VALUE], model["reach"][VALUE + 1]) if model["limits_count"] else math.inf
    model["centre"] += max(rate / 30, at_first) * min(max(x - model["centre"], -reach), reach)
    if model["gain"] != 1 and model["seasonal_power"]:
        pull = error * seasonal / (model["seasonal_power"] + error * error + rate * seasonal * seasonal)
        model["gain"] = max(model["gain"] + rate / 4 * pull, 0.0)


@step
def track_departure(
    model: np.void, time: int, x: float, seasonal: float, worst: float, views: np.ndarray, mark: int
) -> bool:
    """Follows a stretch of anomalies, and says whether it has just lasted long enough to become the new normal."""
    moments = model["away_moments"]  # Sums of 1, season, error, season², season × error, change, jitter, error².
    if model["away_since"] == FAR_PAST:
        if worst <= 1:
            return False
        model["away_since"] = time
        for k in range(len(moments)):
            moments[k] = 0.0
        for tail in range(TAILS):
            model["away_peaks"][tail] = -math.inf
    model["away_calm"] = 0.0 if worst > 1 else model["away_calm"] + calm_of(worst)
    if model["away_calm"] >= quiet_samples(model["step"]):
        model["away_since"] = FAR_PAST
        model["medium_mean"] = model["long_mean"] = model["value_mean"] = 0.0  # Or they would raise it again.
        return False

    if mark == UNLEARNED:
        model["away_since"] = time  # The wait for a new level starts when this stretch ends.
        return False
    age = model["away_since"] - model["first_time"]
    wait = max(min(NEW_LEVEL_MICROS, age // NEW_LEVEL_AGE_SHARE), NEW_LEVEL_STEPS * model["step"])
    # The first part is the change itself, and often its overshoot.
    if time - model["away_since"] >= wait // 4 or mark >= NEW_NORMAL:
        error = x - model["level"] - model["gain"] * seasonal
        change, jitter = abs(model["last_change"]), model["last_jitter"]
        terms = (1.0, seasonal, error, seasonal * seasonal, seasonal * error, change, jitter, error * error)
        for k, term in enumerate(terms):
            moments[k] += term
    if time - model["away_since"] >= wait // 2:
        for tail in range(TAILS):
            model["away_peaks"][tail] = max(model["away_peaks"][tail], views[tail])
    has_lasted = worst > 1 and time - model["away_since"] >= wait and moments[0] >= 3
    if not (has_lasted or mark == NEW_NORMAL_ENDS):
        return False
    if mark == NEW_NORMAL_ENDS:  # So soon after the change, it would still pass for noise.
        model["volatility"] = min(model["volatility"], model["usual"][VOLATILITY])
    _settle(model, time, wait)
    return True


@step
def _settle(model: np.void, time: int, wait: int) -> None:
    """Refits level and gain to the stretch, by least squares."""
    moments = model["away_moments"]
    seasonal, error = moments[1] / moments[0], moments[2] / moments[0]
    variance = moments[3] / moments[0] - seasonal * seasonal
    extra_gain = _extra_gain(model, seasonal, variance, error)
    level = model["level"] + error - extra_gain * seasonal
    growth = (model["gain"] + extra_gain) / model["gain"] if model["gain"] else 1.0
    _move_level(model, level, min(model["gain"] + extra_gain, 100.0), time + FORMER_LEVEL_WAITS * wait)
    model["away_since"], model["settling_until"] = FAR_PAST, time + 6 * wait
    _accept_peaks(model, _error_left(model, variance, error, extra_gain))
    _keep_up_with_noise(model, moments[6] / moments[0], growth)
    known_change = 2 * max(model["reach"][SURPRISE], model["reach"][SURPRISE + 1])
    if moments[5] / moments[0] > known_change + abs(extra_gain) * math.sqrt(model["seasonal_power"]):  # Far noisier.
        restart_tails(model, time)
    if model["flat_run"] > 2:
        model["flat_run"] = -math.inf  # Until the value changes.


@step
def _extra_gain(model: np.void, seasonal: float, variance: float, error: float) -> float:
    """From the mean and variance of the stretch's season, and its mean error."""
    moments, gain, power = model["away_moments"], model["gain"], model["seasonal_power"]
    if not variance > power / 100 > 0:
        return 0.0
    extra: float = min(max((moments[4] / moments[0] - seasonal * error) / variance, -gain), 100.0)
    # A quiet day, such as a Sunday, is believed only if its swing has changed by about the same share as its level.
    expected = model["level"] + gain * seasonal
    if variance <= power / 8 and not abs(extra * expected - gain * error) < abs(gain * error) / 4:
        return 0.0
    return extra if abs(extra) >= MIN_GAIN_CHANGE else 0.0


@step
def _keep_up_with_noise(model: np.void, jitter: float, growth: float) -> None:
    """Seasons that have grown bring more noise with them, which the limits would otherwise take weeks to learn."""
    ratio = min(jitter / model["settled_noise"], growth) if model["settled_noise"] else 1.0
    model["widening"] = ratio if ratio >= LEAST_WIDENING else 1.0
    if model["widening"] != 1:
        scale_tails(model, ratio)


@step
def _error_left(model: np.void, variance: float, error: float, extra_gain: float) -> float:
    """The stretch's largest error, had the forecast been refitted already."""
    moments, peaks = model["away_moments"], model["away_peaks"]
    if not extra_gain:
        left: float = max(peaks[RESIDUAL] - error, peaks[RESIDUAL + 1] + error, 0.0)
        return left
    explained = extra_gain * extra_gain * variance
    scatter = math.sqrt(max(moments[7] / moments[0] - error * error - explained, 0.0))
    peak: float = max(peaks[RESIDUAL], peaks[RESIDUAL + 1], 0.0)
    return min(peak, 3 * scatter + peak / 20)  # Other days of the week will fit less well than this one.


@step
def _accept_peaks(model: np.void, left: float) -> None:
    """What the stretch did is normal for a while, but of its errors only what is `left`."""
    peaks, accepted = model["away_peaks"], model["accepted"]
    for tail in range(TAILS):
        of_errors = tail // 2 == RESIDUAL // 2 or MEDIUM_MEAN <= tail < VALUE_MEAN  # The means were clipped.
        accepted[tail] = left if of_errors else max(peaks[tail], peaks[opposite(tail)], 0.0)
