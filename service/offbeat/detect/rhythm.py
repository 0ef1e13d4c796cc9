"""Periods too short for the five-minute slots that learning reads, such as a sawtooth that repeats every minute.

A fast series keeps its latest forecast errors in a ring, by time. If they repeat, the last three repetitions
predict the next.
"""

import math

import numpy as np

from offbeat.compiling import step
from offbeat.detect.model import RECENT_GAPS, RHYTHM_TICKS
from offbeat.detect.packing import pack, rounding, unpack
from offbeat.detect.seasons import seasonal_at
from offbeat.detect.summary import SLOT_MICROS
from offbeat.units import SECOND

MIN_TICK_MICROS = 2 * SECOND  # So that a period of five minutes fits three times.
MAX_LAG = RHYTHM_TICKS // 3 - 1
MAX_MISMATCH = 0.45  # At the period, as a share of the worst at any shorter lag.
NEAR_BEST = 1.25  # Multiples of a period match as well as the period: the shortest that comes this close wins.
HEADROOM = 2.0  # Of the ring's unit over its largest error, so that it is seldom packed again.


@step
def _tick_of(rhythm: np.void, time: int) -> int:
    tick: int = (time - rhythm["origin"] + rhythm["tick_micros"] // 4) // rhythm["tick_micros"]
    return tick


@step
def predict_rhythm(model: np.void, time: int) -> tuple[float, float, float]:
    """The median, the lowest and the highest of the errors at this point of the last three repetitions."""
    rhythm = model["rhythm"]
    if not rhythm["lag"]:
        return 0.0, 0.0, 0.0
    ring, lag, tick = rhythm["ring"], rhythm["lag"], _tick_of(rhythm, time)
    tick -= max(tick - rhythm["tick"] - 1, 0) // lag * lag  # Across a gap, by whole periods.
    first, second = ring[(tick - lag) % RHYTHM_TICKS], ring[(tick - 2 * lag) % RHYTHM_TICKS]
    third = ring[(tick - 3 * lag) % RHYTHM_TICKS]
    median = max(min(first, second), min(max(first, second), third))
    low, high = min(first, second, third), max(first, second, third)
    if 3 * model["step"] < 2 * rhythm["tick_micros"]:  # A tick keeps its last sample, and this may be an earlier one.
        earlier = ring[(tick - lag - 1) % RHYTHM_TICKS]
        low, high = min(low, earlier), max(high, earlier)
    mean, unit = rhythm["mean"], rhythm["unit"]
    # An entry may have been packed twice.
    lowest, highest = unpack(low) - 2 * rounding(low), unpack(high) + 2 * rounding(high)
    return unpack(median) * unit - mean, lowest * unit - mean, highest * unit - mean


@step
def note_rhythm(model: np.void, time: int, error: float, normal: bool) -> None:
    """An anomaly or a gap is filled from the period before, so that it leaves no echo."""
    rhythm = model["rhythm"]
    if model["count"] == RECENT_GAPS:
        _restart(model, time)
    if not rhythm["tick_micros"]:
        return
    ring, tick, lag = rhythm["ring"], _tick_of(rhythm, time), max(rhythm["lag"], 1)
    if tick - rhythm["tick"] > RHYTHM_TICKS:
        skipped = (tick - rhythm["tick"] - 1) // lag * lag
        rhythm["origin"] += skipped * rhythm["tick_micros"]
        tick -= skipped
    for filled in range(rhythm["tick"] + 1, tick + 1):
        ring[filled % RHYTHM_TICKS] = ring[(filled - lag) % RHYTHM_TICKS]
        if rhythm["lag"] and filled % lag == 0:
            _centre(rhythm, filled)
        if filled % RHYTHM_TICKS == 0:
            _tighten(rhythm)
    rhythm["tick"] = tick
    if normal or not rhythm["lag"]:
        _store(rhythm, tick, error)


@step
def _store(rhythm: np.void, tick: int, error: float) -> None:
    if abs(error) > rhythm["unit"]:
        _change_unit(rhythm, HEADROOM * abs(error))
    rhythm["ring"][tick % RHYTHM_TICKS] = pack(error / rhythm["unit"]) if error else 0.0


@step
def _tighten(rhythm: np.void) -> None:
    """Once an outlier has left the ring, the rest get their detail back."""
    largest = 0.0
    for place in range(RHYTHM_TICKS):
        largest = max(largest, abs(unpack(rhythm["ring"][place])))
    if largest < 1 / HEADROOM**2:
        _change_unit(rhythm, HEADROOM * largest * rhythm["unit"])


@step
def _change_unit(rhythm: np.void, unit: float) -> None:
    ring = rhythm["ring"]
    for place in range(RHYTHM_TICKS):
        ring[place] = pack(unpack(ring[place]) * rhythm["unit"] / unit) if unit else 0.0
    rhythm["unit"] = unit


@step
def _centre(rhythm: np.void, tick: int) -> None:
    """The rhythm has no level of its own, or it would hide a drift."""
    total = 0.0
    for back in range(3 * rhythm["lag"]):
        total += unpack(rhythm["ring"][(tick - back) % RHYTHM_TICKS])
    rhythm["mean"] = rhythm["unit"] * total / (3 * rhythm["lag"])


@step
def _tick_for(spacing: int) -> int:
    return max((spacing + SECOND // 2) // SECOND * SECOND, MIN_TICK_MICROS) if spacing < SLOT_MICROS else 0


@step
def _restart(model: np.void, time: int) -> None:
    rhythm = model["rhythm"]
    rhythm["tick_micros"], rhythm["origin"], rhythm["tick"], rhythm["lag"] = _tick_for(model["step"]), time, 0, 0


@step
def rebase_rhythm(model: np.void, profile: np.void, local_offset: int) -> None:
    """Restates the ring's errors as those that a new profile would have made."""
    rhythm = model["rhythm"]
    if not rhythm["tick_micros"] or not rhythm["unit"]:
        return
    for tick in range(rhythm["tick"] - RHYTHM_TICKS + 1, rhythm["tick"] + 1):
        time = rhythm["origin"] + tick * rhythm["tick_micros"]
        before, _ = seasonal_at(model["profile"], time, time + local_offset, False)
        after, _ = seasonal_at(profile, time, time + local_offset, False)
        error = unpack(rhythm["ring"][tick % RHYTHM_TICKS]) * rhythm["unit"]
        _store(rhythm, tick, error + model["gain"] * (before - after))


@step
def _mismatch(rhythm: np.void, lag: int) -> float:
    ring, total, pairs = rhythm["ring"], 0.0, min(rhythm["tick"], RHYTHM_TICKS) - lag
    for tick in range(rhythm["tick"] - pairs + 1, rhythm["tick"] + 1):
        total += abs(unpack(ring[tick % RHYTHM_TICKS]) - unpack(ring[(tick - lag) % RHYTHM_TICKS]))
    mismatch: float = total / pairs
    return mismatch


@step
def find_rhythm(model: np.void, time: int) -> float:
    """Looks for a period in the ring. If it finds one where there was none, returns the scale of the errors left."""
    rhythm = model["rhythm"]
    if abs(_tick_for(model["step"]) - rhythm["tick_micros"]) > rhythm["tick_micros"] // 4:
        _restart(model, time)
    had_one, worst, best = rhythm["lag"] > 0, 0.0, math.inf
    rhythm["lag"] = 0
    for lag in range(1, min(rhythm["tick"] // 4, MAX_LAG - 1) + 1 if rhythm["tick"] < RHYTHM_TICKS else MAX_LAG + 1):
        mismatch = _mismatch(rhythm, lag)
        worst = max(worst, mismatch)
        neighbour = lag == rhythm["lag"] + 1
        if mismatch < MAX_MISMATCH * worst and mismatch * (1 if neighbour else NEAR_BEST) < best:
            rhythm["lag"], best = lag, mismatch
    if not rhythm["lag"]:
        return math.inf
    _centre(rhythm, rhythm["tick"])
    return math.inf if had_one else best * rhythm["unit"]
