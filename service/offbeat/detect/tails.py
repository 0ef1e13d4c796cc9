"""What each view remembers of its past: its peak in each of the latest blocks of samples, and its record."""

import math

import numpy as np
from numpy.typing import NDArray

from offbeat.compiling import step
from offbeat.detect.model import JUMP, LONG_MEAN, MEDIUM_MEAN, RESIDUAL, TAIL_BLOCKS, TAILS, VALUE_MEAN, VOLATILITY
from offbeat.detect.packing import LARGEST_CODE, pack, unpack
from offbeat.units import DAY, FAR_PAST, HOUR

BLOCK_MICROS = 6 * HOUR
MIN_BLOCK_SAMPLES = 4
MIN_BLOCKS = 12
NO_PEAK = -400.0  # The logarithm that stands for zero.
LOG_SPAN = 800.0  # No two logarithms of peaks lie further apart.
NO_PEAK_CODE = -LARGEST_CODE - 1
GLITCH = 1000.0  # In a series that keeps moving, a peak so many times any other is a bad reading.
LONE_GLITCH_MICROS = 40 * DAY  # Longer than a monthly job waits.
RECORD_FADE = 0.003  # Per block: a record counts half after about two months.

# Places among a tail's sorted peaks.
LOW, MEDIAN, HIGH, HIGHER, RECURRING = range(5)
RANKS = 5
RECURRING_PEAKS, RECURRING_WITHIN = 6, 0.3  # So many peaks of about one height are a habit and not a fault.


@step
def log_size(size: float) -> float:
    return math.log(size) if size > 1e-170 else NO_PEAK


@step
def _packed_peak(model: np.void, tail: int, log_peak: float) -> int:
    share = min(max((log_peak - model["log_origins"][tail]) / LOG_SPAN, -1.0), 1.0)
    return int(pack(share)) if log_peak > NO_PEAK else NO_PEAK_CODE


@step
def opposite(tail: int) -> int:
    return tail ^ 1 if tail < VOLATILITY else tail


@step
def _keeps_moving(model: np.void) -> bool:
    return bool(model["limits_count"] > 0 and model["resolution"] < model["usual"][VOLATILITY])


@step
def skip_glitch(model: np.void, time: int, error: float) -> bool:
    """Whether to learn nothing at all from a sample. One that follows another may be a job, or a lasting change."""
    reach = max(model["reach"][RESIDUAL], model["reach"][RESIDUAL + 1])
    if abs(error) <= GLITCH * reach or not _keeps_moving(model) or model["away_since"] != FAR_PAST:
        return False
    skipped = not model["glitches"] or time - model["glitch_at"] > LONE_GLITCH_MICROS
    model["glitch_at"] = time
    model["glitches"] += skipped
    model["tails_from_count"] += skipped
    return bool(skipped)


@step
def restart_tails(model: np.void, time: int) -> None:
    """The series learns its noise afresh, as if it were new."""
    model["blocks"] = model["block_fill"] = model["limits_count"] = 0
    model["block_size"], model["tails_from_count"], model["tails_from_time"] = 1, model["count"], time
    model["recent_value"] = model["ordinary_mean"] = model["previous"]
    model["settling_until"] = FAR_PAST
    for tail in range(TAILS):
        model["peaks"][tail] = 0.0


@step
def scale_tails(model: np.void, ratio: float) -> None:
    """As if the series had always swung `ratio` times as far."""
    for tail in range(VOLATILITY + 1):
        if tail // 2 != JUMP // 2 and model["log_origins"][tail] != NO_PEAK:
            model["log_origins"][tail] += math.log(ratio)
            model["log_records"][tail] += math.log(ratio)
    model["volatility"] = min(model["volatility"], ratio * model["usual"][VOLATILITY])
    model["ordinary_variance"] *= ratio * ratio
    model["limits_due"] = True


@step
def record_peaks(model: np.void, views: NDArray[np.float64]) -> bool:
    """Takes a sample's views into the current block, and says whether the limits are due for an update.

    Blocks start as single samples, and merge in pairs until they are about six hours long.
    """
    peaks = model["peaks"]
    for tail in range(TAILS):
        peaks[tail] = max(peaks[tail], views[tail])
    model["block_fill"] = (model["block_fill"] + 1) % model["block_size"]
    if model["block_fill"] or model["away_since"] != FAR_PAST:  # However long an outage lasts, it spoils one block.
        return False
    full_size = max(BLOCK_MICROS // model["step"], MIN_BLOCK_SAMPLES)
    young = 3 * model["block_size"] <= 2 * full_size
    merge = young and model["blocks"] == TAIL_BLOCKS
    _close_block(model, merge)
    if merge:
        model["block_size"] *= 2
    elif model["block_size"] > 2 * full_size:  # The series has slowed down.
        model["block_size"] //= 2
    blocks: int = model["blocks"]
    return blocks >= MIN_BLOCKS and (blocks % 2 == 0 or not young)


@step
def _close_block(model: np.void, merge: bool) -> None:
    blocks = model["blocks"]
    kept = blocks // 2 if merge else min(blocks, TAIL_BLOCKS - 1)
    for tail in range(TAILS):
        row, peak = model["log_peaks"][tail], log_size(model["peaks"][tail])
        if kept < blocks:
            for block in range(kept):
                row[block] = max(row[2 * block], row[2 * block + 1]) if merge else row[block + 1]
        if not blocks or model["log_origins"][tail] == NO_PEAK:  # From the first peak, any unit packs alike.
            model["log_origins"][tail] = peak
        row[kept], model["peaks"][tail] = _packed_peak(model, tail, peak), 0.0
        if _keeps_moving(model) and peak > log_size(GLITCH * model["reach"][tail]):
            peak = NO_PEAK
        model["log_records"][tail] = max(model["log_records"][tail] - RECORD_FADE, peak) if blocks else peak
    model["blocks"], model["block_fill"] = kept + 1, 0


@step
def rank_peaks(model: np.void, tail: int, ranked: NDArray[np.float32], ranks: NDArray[np.float64]) -> None:
    row, origin, blocks = model["log_peaks"][tail], model["log_origins"][tail], model["blocks"]
    for block in range(blocks):
        place = 0
        for other in range(block):  # Counting has no branches to mispredict, and beats sorting at this size.
            place += row[other] <= row[block]
        for other in range(block + 1, blocks):
            place += row[other] < row[block]
        ranked[place] = NO_PEAK if row[block] == NO_PEAK_CODE else origin + LOG_SPAN * unpack(row[block])
    last = blocks - 1
    ranks[LOW], ranks[MEDIAN], ranks[HIGH] = ranked[last // 4], ranked[blocks // 2], ranked[last * 4 // 5]
    ranks[HIGHER] = ranked[last - max(blocks // 12, 2)]
    lowest, recurring = last * 7 // 10, last
    while recurring > lowest and ranked[recurring] - ranked[recurring + 1 - RECURRING_PEAKS] > RECURRING_WITHIN:
        recurring -= 1
    ranks[RECURRING] = ranked[recurring]


@step
def forget_peaks_above(model: np.void, error_scale: float) -> None:
    """Once a season is known, the errors made without it say nothing about those to come."""
    for tail in range(RESIDUAL, VALUE_MEAN):
        if not JUMP <= tail < MEDIUM_MEAN:
            most = log_size(error_scale * (4.5 if tail < MEDIUM_MEAN else 3.0 if tail < LONG_MEAN else 2.0))
            model["peaks"][tail] = min(model["peaks"][tail], math.exp(most))
            model["log_records"][tail] = min(model["log_records"][tail], most)
            if model["log_origins"][tail] == NO_PEAK:
                model["log_origins"][tail] = most
            # A forecast that was off to one side for hours left blocks with no peak, which would pass for a wild tail.
            was_off = max(model["usual"][tail], model["usual"][opposite(tail)]) > math.exp(most) / 2
            low, high = _packed_peak(model, tail, most - 1.5 if was_off else NO_PEAK), _packed_peak(model, tail, most)
            for block in range(model["blocks"]):
                model["log_peaks"][tail, block] = min(max(model["log_peaks"][tail, block], low), high)
    model["limits_due"] = True
