"""A history's slowly moving level, and whether its swings have grown and shrunk with that level."""

from typing import NamedTuple

import numpy as np

from offbeat.analysis.arrays import Floats, Integers
from offbeat.analysis.ranks import median
from offbeat.units import DAY, WEEK

LEAST_GROWTH = 1.2
MOST_SCALE = 100.0
JOB_CHANGES = 7  # A daily jump of this many mean changes is no noise.


class Trend(NamedTuple):
    levels: Floats
    slope: float
    scale: Floats  # What brings each value's distance from its level to today's size.


def fit_trend(times: Integers, spacing: int, values: Floats) -> Trend:
    """A running median over seven stretches of a day or more, with a slope if that hardly ever changes sign."""
    length = max(round(DAY / spacing), 1) if spacing < DAY else 12 if spacing > 3 * WEEK else 7
    count, unscaled = len(values) // length, np.ones(len(values))
    if count < 3:
        return Trend(np.full(len(values), median(values)), 0.0, unscaled)
    elapsed = (times - times[0]).astype(np.float64)
    stretches = values[-count * length :].reshape(count, length)
    ranked = np.sort(stretches)
    medians = (ranked[:, (length - 1) // 2] + ranked[:, length // 2]) / 2
    middles = elapsed[-count * length :].reshape(count, length).sum(axis=1) / length
    slope = _steady_slope(middles, medians)
    running = _running_median(medians - slope * middles)
    levels = np.interp(elapsed, middles, running) + slope * elapsed
    has_one_sign = levels.min() > 0 or levels.max() < 0
    if count >= 10 and has_one_sign and _is_proportional(stretches, ranked, np.abs(running + slope * middles)):
        scale = np.abs((running[-4] + slope * elapsed[-1]) / levels)
        return Trend(levels, slope, np.clip(scale, 1 / MOST_SCALE, MOST_SCALE))
    return Trend(levels, slope, unscaled)


def _running_median(levels: Floats) -> Floats:
    """Over seven. The last three rest on too few to tell a weekend from a change."""
    count = len(levels)
    windows = np.full((count + 6, 7), np.nan)
    for shift in range(7):
        windows[shift : shift + count, shift] = levels
    windows = np.sort(windows[3:-3])  # NaN goes last.
    stretches = np.arange(count)
    known = np.minimum(stretches, 3) + np.minimum(stretches[::-1], 3) + 1
    running: Floats = (windows[stretches, (known - 1) // 2] + windows[stretches, known // 2]) / 2
    if count >= 14:  # A weekend would sway the median of the first few days, and so the season.
        running[:3] = running[3]
    return running


def _is_proportional(stretches: Floats, ranked: Floats, levels: Floats) -> bool:
    """Whether the stretches' level has moved, and their spread with it, as when traffic doubles.

    A daily jump must have kept step too, or a job of a fixed size would be learned at the wrong height.
    """
    levels, outer = levels[3:-3], ranked.shape[1] // 8
    if levels.max() < LEAST_GROWTH * levels.min():
        return False
    spreads = _running_median(ranked[:, -1 - outer] - ranked[:, outer])[3:-3]
    changes = np.abs(np.diff(stretches, prepend=stretches[:, :1]))
    jumps, usual = (_running_median(sizes)[3:-3] for sizes in (changes.max(axis=1), changes.mean(axis=1)))
    has_job = median(jumps - JOB_CHANGES * usual) > 0
    return _keeps_step(spreads, levels) and (not has_job or _keeps_step(jumps, levels))


def _keeps_step(sizes: Floats, levels: Floats) -> bool:
    if sizes.min() <= 0:
        return False
    plain, relative, growth = (_scatter(np.log(values)) for values in (sizes, sizes / levels, levels))
    return plain - relative > growth / 2


def _scatter(values: Floats) -> float:
    return float(np.abs(values - median(values)).sum())


def _steady_slope(times: Floats, levels: Floats) -> float:
    if len(levels) < 6:
        return 0.0

    def slopes_over(lag: int) -> Floats:
        return (levels[lag:] - levels[:-lag]) / (times[lag:] - times[:-lag])

    slopes = slopes_over(7 if len(levels) >= 14 else 1)
    slope = median(slopes)
    steady = np.count_nonzero(np.abs(slopes - slope) < abs(slope) / 2) / len(slopes) >= 0.8
    # One step lies inside every long lag too, but inside only one short one.
    return slope if steady and median(slopes_over(1)) * np.sign(slope) > abs(slope) / 3 else 0.0
