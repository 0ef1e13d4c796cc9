"""Limits from each view's own tail: the peaks of past blocks of samples, extrapolated."""

import math

import numpy as np

from offbeat.detect.compiled import step
from offbeat.detect.model import TAIL_BLOCKS, TAILS
from offbeat.units import HOUR

BLOCK_MICROS = 6 * HOUR
MIN_BLOCK_SAMPLES = 4
MIN_BLOCKS = 12
NO_PEAK = -400.0


@step
def record_peaks(model: np.void) -> bool:
    """Takes the current views into the block, and says whether that completed it."""
    views, peaks, log_peaks = model["views"], model["peaks"], model["log_peaks"]
    for tail in range(TAILS):
        peaks[tail] = max(peaks[tail], views[tail])
    model["block_fill"] += 1
    if model["block_fill"] < model["block_size"]:
        return False
    full_size = max(BLOCK_MICROS // max(model["step"], 1), MIN_BLOCK_SAMPLES)
    blocks = model["blocks"]
    grow = blocks == TAIL_BLOCKS and 3 * model["block_size"] <= 2 * full_size
    kept = blocks // 2 if grow else min(blocks, TAIL_BLOCKS - 1)
    for tail in range(TAILS):
        row = log_peaks[tail]
        for block in range(kept):
            row[block] = max(row[2 * block], row[2 * block + 1]) if grow else row[block + blocks - kept]
        row[kept] = math.log(peaks[tail]) if peaks[tail] > 1e-170 else NO_PEAK
        peaks[tail] = 0.0
    if grow:
        model["block_size"] *= 2
    model["blocks"], model["block_fill"] = kept + 1, 0
    return True


@step
def update_limits(model: np.void, ranked: np.ndarray) -> None:
    blocks = model["blocks"]
    widen = 1 + 2 / math.sqrt(model["block_size"])
    for tail in range(TAILS):
        for block in range(blocks):
            peak, place = model["log_peaks"][tail, block], block
            while place and ranked[place - 1] > peak:
                ranked[place] = ranked[place - 1]
                place -= 1
            ranked[place] = peak
        median, high = math.exp(ranked[blocks // 2]), math.exp(ranked[blocks * 4 // 5])
        model["usual"][tail] = high
        model["limits"][tail] = widen * (1.8 * high + 2.5 * (high - median))
