"""Finds the period of a series from its autocorrelation."""

import numpy as np
from numpy.typing import NDArray
from scipy.fft import next_fast_len

MIN_REPETITIONS = 3
MIN_STRENGTH = 0.25  # How far the autocorrelation must climb from its trough before the peak.
NEAR_BEST = 0.85  # Multiples of a period peak about as high as the period: the shortest that comes this close wins.


def find_period(values: NDArray[np.float64]) -> float | None:
    """The period in points, not always whole, of evenly spaced values without a trend. NaN marks a gap.

    >>> round(find_period(np.arange(1000) % 37.5), 1)
    37.5
    >>> find_period(np.random.default_rng(0).normal(size=1000)) is None
    True
    """
    longest = len(values) // MIN_REPETITIONS
    correlation = _autocorrelation(values) if longest >= 2 else None
    if correlation is None:
        return None
    near = correlation[: longest + 2]
    peaks = 1 + np.flatnonzero((near[1:-1] > near[:-2]) & (near[1:-1] >= near[2:]))
    strength = np.minimum(near[peaks], near[peaks] - np.minimum.accumulate(near)[peaks])
    if not len(peaks) or strength.max() < max(MIN_STRENGTH, 4 / np.sqrt(len(values))):
        return None
    first = peaks[np.argmax(strength >= NEAR_BEST * strength.max())]
    return _refined(correlation, int(first))


def _autocorrelation(values: NDArray[np.float64]) -> NDArray[np.float64] | None:
    known = np.isfinite(values)
    ranked = np.sort(values[known])
    trimmed = len(ranked) // 500 + 1  # So that a few outliers can't drown the rest.
    if len(ranked) <= 2 * trimmed or ranked[trimmed] == ranked[-trimmed - 1]:
        return None
    low, high = ranked[trimmed], ranked[-trimmed - 1]
    scaled = np.minimum(np.maximum(values, low), high) / max(abs(low), abs(high))
    centred = np.where(known, scaled - scaled[known].sum() / len(ranked), 0.0)
    size = next_fast_len(2 * len(values), real=True)
    spectrum = np.fft.rfft(centred, size)
    products = np.fft.irfft(spectrum.real**2 + spectrum.imag**2, size)[: len(values)]
    correlation: NDArray[np.float64] = products / products[0]
    return correlation


def _refined(correlation: NDArray[np.float64], lag: int) -> float:
    """The peak at n periods gives the period n times as precisely."""
    period, multiple = float(lag), 1
    while (multiple + 0.5) * period < 0.7 * len(correlation):
        reach = max(int(period / 4), 1)
        start = max(round(multiple * period) - reach, 1)
        top = start + int(np.argmax(correlation[start : start + 2 * reach + 1]))
        before, peak, after = correlation[top - 1 : top + 2]
        if peak <= max(before, after):
            break
        period = (top + (after - before) / (2 * (2 * peak - before - after))) / multiple
        multiple *= 2
    return float(period)
