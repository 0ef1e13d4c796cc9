"""Going over from one profile to the next, without a jump in the forecast."""

import math

import numpy as np

from offbeat.compiling import step
from offbeat.detect.level import MIN_GAIN_CHANGE, forget_errors
from offbeat.detect.model import RESIDUAL
from offbeat.detect.seasons import seasonal_at
from offbeat.detect.tails import forget_peaks_above
from offbeat.units import DAY, FAR_PAST

MIN_CARRIED_GAIN = 0.03  # Resized seasons may pass through any size on their way to the right one.
COMPARED_POINTS = 28


@step
def _seasonal_at_point(model: np.void, profile: np.void, time: int, local: int, point: int) -> float:
    """The points go back over a week, at changing hours."""
    back = point * max(DAY // 24 * 25 // 4, min(model["step"], 366 * DAY))
    return seasonal_at(profile, time - back, local - back, False)[0]


@step
def _carried_gain(gain: float, old_size: float, is_resized: bool) -> float:
    """For new seasons, of which the old ones were `old_size` times the size, or 0 if they are not alike."""
    carried = min(gain * old_size, 100.0)
    least = MIN_CARRIED_GAIN if is_resized and gain != 1 else MIN_GAIN_CHANGE
    return carried if old_size and abs(carried - 1) >= least else 1.0


@step
def adapt_to_profile(model: np.void, profile: np.void, time: int, local: int) -> None:
    """Keeps the forecast where it was when its seasons are replaced, and trims the tails if they explain more."""
    old = model["profile"]
    power_old = power = product = 0.0
    for point in range(COMPARED_POINTS):
        before = _seasonal_at_point(model, old, time, local, point)
        after = _seasonal_at_point(model, profile, time, local, point)
        power_old += before * before / COMPARED_POINTS
        power += after * after / COMPARED_POINTS
        product += before * after / COMPARED_POINTS
    old_size = product / power if product > 0.8 * math.sqrt(power) * math.sqrt(power_old) > 0 else 0.0
    is_resized = old["rescaled"] or profile["rescaled"]
    gain = _carried_gain(model["gain"], old_size, is_resized) if model["gain"] != 1 or is_resized else 1.0
    if is_resized:
        model["former_gain"] = _carried_gain(model["former_gain"], old_size, is_resized)
    reach = max(model["usual"][RESIDUAL], model["usual"][RESIDUAL + 1], 4 * profile["error_scale"])
    for point in range(COMPARED_POINTS):
        before = model["gain"] * _seasonal_at_point(model, old, time, local, point)
        after = gain * _seasonal_at_point(model, profile, time, local, point)
        model["level"] += min(max(before - after, -reach), reach) / COMPARED_POINTS
    model["gain"], model["seasonal_power"] = gain, max(power, profile["unit"] ** 2 / 16) if power else 0.0
    if profile["unexplained"] < old["unexplained"] / 2:
        if model["away_since"] == FAR_PAST and time >= model["former_until"] and gain == 1:
            model["level"] = profile["level"] + profile["slope"] * (time - model["fit_through"])
        forget_errors(model)
        if profile["error_scale"]:
            forget_peaks_above(model, max(gain, 1.0) * profile["error_scale"])
