"""The width of the interval, from the errors that the combined forecast made at earlier origins."""

import numpy as np

from offbeat.analysis.arrays import Floats, Integers

_GROWTH_UNSEEN = 0.6  # A power of the lead, between a random walk's 0.5 and a wrong trend's 1.


def interval_reach(actual: Floats, tried: Floats, leads: Integers, expected: Floats, evidence: float) -> Floats:
    """
    Half the width of the 95% interval round `expected`.

    `actual` and `tried` are by origin and lead, the former NaN where it is unknown. `evidence` is the number of whole
    horizons that they span.
    """
    known = ~np.isnan(actual)
    errors = np.where(known, np.abs(actual - tried), 0)
    if not errors.any():
        return np.zeros(len(expected))
    floor = 0.1 * np.abs(actual[known]).mean() + errors[known].mean()
    sizes = np.abs(tried) + floor
    power = _dependence_on_size(errors[known], sizes[known])
    errors /= sizes**power
    growth = _growth_with_lead(errors, known.sum(axis=0), leads, max(len(expected), int(leads[-1])))
    multiple = float(np.quantile((errors / growth[leads - 1])[known], 0.95))
    # Rare bursts leave the quantile near zero, and say nothing of the next one.
    multiple = max(multiple, 1.5)
    # The weights were chosen on these same errors, and few origins show little of what can happen.
    caution = 1 + 1 / evidence
    return np.asarray(caution * multiple * growth[: len(expected)] * (np.abs(expected) + floor) ** power)


def _dependence_on_size(errors: Floats, sizes: Floats) -> float:
    """0 for errors of one size, 0.5 for those of counts, 1 for those in proportion; by Laplace likelihood."""
    mean_log_size = np.log(sizes).mean()
    return min((0.0, 0.5, 1.0), key=lambda power: np.log((errors / sizes**power).mean()) + power * mean_log_size)


def _growth_with_lead(errors: Floats, counts: Integers, leads: Integers, horizon: int) -> Floats:
    """The mean error at each lead: smoothed, never falling, and growing on where no origin reaches."""
    reached = counts >= min(3, counts.max())
    nearness = np.exp(-2 * np.log(leads[reached, None] / leads) ** 2)
    means = np.maximum.accumulate(nearness @ errors.sum(axis=0) / (nearness @ counts))
    steps = np.arange(1, horizon + 1)
    beyond = np.maximum(steps / leads[reached][-1], 1) ** _GROWTH_UNSEEN
    return np.asarray(np.interp(steps, leads[reached], np.maximum(means, 1e-3 * means[-1] + 1e-300)) * beyond)
