"""From what a source returns to samples: filling gaps, averaging readings that hold, and steadying ratios."""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from offbeat.ingest.grid import Times
from offbeat.ingest.sources.reader import NO_SAMPLES, Floats, Samples

POOLED_BUCKETS = 48


def between(samples: Samples, start: int, end: int) -> Samples:
    first, last = np.searchsorted(samples.times, [start, end])
    return Samples(samples.times[first:last], samples.values[first:last])


def filled(samples: Samples, starts: Times, gaps: str, first_time: int, hold_for: int) -> Samples:
    """With the buckets that had no rows, among `starts`. Nothing is made up for the time before a series began.

    >>> one = Samples(np.array([10]), np.array([7.0]))
    >>> [filled(one, np.arange(0, 50, 10), gaps, 99, 20).values.tolist() for gaps in ("missing", "zero", "hold")]
    [[7.0], [7.0, 0.0, 0.0, 0.0], [7.0, 7.0, 7.0]]
    """
    if gaps == "zero":
        times = starts[starts >= min([first_time, *samples.times[:1].tolist()])]
        values = np.zeros(len(times))
        values[np.searchsorted(times, samples.times)] = samples.values
        return Samples(times, values)
    if gaps == "hold" and len(samples.times):
        latest = np.searchsorted(samples.times, starts, side="right") - 1
        is_held = (latest >= 0) & (starts - samples.times[latest] <= hold_for)
        return Samples(starts[is_held], samples.values[latest[is_held]])
    return samples


def over_time(readings: Samples, edges: Times, function: str, hold_for: int) -> Samples:
    """One sample a bucket, of readings that each hold until the next one, or for `hold_for` at most.

    >>> readings = Samples(np.array([0, 45]), np.array([10.0, 30.0]))
    >>> over_time(readings, np.array([0, 60, 120, 180]), "avg", 1440).values.tolist()
    [15.0, 30.0, 30.0]
    """
    times, values = (column[np.isfinite(readings.values)] for column in readings)
    if not len(times):
        return NO_SAMPLES
    # Between two cuts, one reading holds or none does.
    cuts = np.unique(np.concatenate([edges, times, times + hold_for]).clip(edges[0], edges[-1]))
    begins, lengths = cuts[:-1], np.diff(cuts)
    latest = np.searchsorted(times, begins, side="right") - 1
    is_held = (latest >= 0) & (begins < times[latest] + hold_for)
    if not is_held.any():
        return NO_SAMPLES
    held, lengths = values[latest[is_held]], lengths[is_held]
    buckets, firsts = np.unique(np.searchsorted(edges, begins[is_held], side="right") - 1, return_index=True)
    lowest, highest = np.minimum.reduceat(held, firsts), np.maximum.reduceat(held, firsts)
    mean = np.add.reduceat(held * lengths, firsts) / np.add.reduceat(lengths, firsts)
    last = held[np.append(firsts[1:], len(held)) - 1]
    # Clipped, so that rounding does not make a steady reading wobble.
    summaries = {"avg": mean.clip(lowest, highest), "min": lowest, "max": highest, "last": last}
    return Samples(edges[buckets], summaries[function])


def pooled_ratio(starts: Times, numerators: Floats, denominators: Floats, min_volume: float) -> Samples:
    """The ratio of each bucket, over enough volume to be compared with the others.

    A ratio's noise grows as its volume shrinks, and the detector sees only the ratio. So a bucket with less than half
    the usual volume, or less than `min_volume`, makes up the difference from the buckets just before it. No sample
    then has more than twice the variance of a usual one, and a bucket counts for as much as its own volume is worth.

    >>> pooled_ratio(np.arange(4), np.array([300.0, 0, 0, 0]), np.array([3000.0, 3, 0, 3000]), 30).values.round(3)
    array([0.1, 0.1, 0. ])
    """
    has_volume = (denominators > 0) & np.isfinite(denominators) & np.isfinite(numerators)
    # A row for each bucket with volume: itself, and then those before it, latest first.
    hits, volumes = (
        sliding_window_view(np.pad(np.where(has_volume, column, 0), (POOLED_BUCKETS, 0)), POOLED_BUCKETS + 1)[
            has_volume, ::-1
        ]
        for column in (numerators, denominators)
    )
    usual = np.sort(volumes, axis=1)[np.arange(len(volumes)), POOLED_BUCKETS - ((volumes > 0).sum(axis=1) - 1) // 2]
    wanted = np.maximum(usual / 2, min_volume)
    gathered = volumes.cumsum(axis=1)
    lacking = wanted[:, None] - (gathered - volumes)
    shares = np.divide(lacking, volumes, out=np.zeros_like(volumes), where=volumes > 0).clip(0, 1)
    shares[:, 0] = 1
    ratios = (shares * hits).sum(axis=1) / (shares * volumes).sum(axis=1)
    is_enough = gathered[:, -1] >= wanted
    return Samples(starts[has_volume][is_enough], ratios[is_enough])
