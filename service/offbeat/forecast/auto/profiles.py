"""
Estimates of the season as it stood at an origin, from nothing later than that origin.

A profile is one cycle long, and starts at the step after the origin.
"""

import numpy as np

from offbeat.analysis.arrays import Floats
from offbeat.compiling import inner

_SHORT_CYCLES, _LONG_CYCLES = 28, 8


@inner
def seasonal_profiles(values: Floats, sums: Floats, origin: int, short: int, long: int) -> list[Floats]:
    """`sums[i]` is the sum of the first i values. A period of 1 stands for no such season."""
    profiles = [np.zeros(1)]
    if short == 1:
        return profiles
    # One minute of past days says little about that minute, so fine profiles borrow from their neighbours.
    radius = short // 96
    cycles = _detrended_cycles(values, sums, origin, short, _SHORT_CYCLES)
    steady = _fading_mean(cycles, 0.9)
    profiles.append(_smooth(cycles[0], radius // 4))
    profiles.append(_smooth(_fading_mean(cycles[:10], 0.6), radius // 2))
    profiles.append(steady)
    profiles.append(_smooth(_median(cycles[:7]), radius))
    profiles.append(_smooth(steady, 2 * radius) if radius else 0.6 * steady)
    if long == 1:
        return profiles
    cycles = _detrended_cycles(values, sums, origin, long, _LONG_CYCLES)
    mean, median = _smooth(_fading_mean(cycles, 0.75), radius // 2), _smooth(_median(cycles), radius)
    profiles.append(_smooth(cycles[0], radius // 2))
    profiles.append(median)
    profiles.append(_pool_similar_days(median, short))
    profiles.append(_pool_similar_days(mean, short))
    # The short season as it is, and only the broad shape of the long one: a week within a year.
    for i in range(long):
        mean[i] -= steady[i % short]
    broad = _smooth(mean, long // 24)
    for i in range(long):
        broad[i] += steady[i % short]
    profiles.append(broad)
    return profiles


@inner
def _detrended_cycles(values: Floats, sums: Floats, origin: int, period: int, most: int) -> Floats:
    """A row a cycle, the latest first, less the centred moving average. NaN before the series starts."""
    cycles = np.empty((min(-(-origin // period), most), period))
    last_window = origin - period
    span = min(3 * period, last_window) if last_window >= period else 0
    for cycle in range(len(cycles)):
        for phase in range(period):
            at = origin - (cycle + 1) * period + phase
            if at < 0:
                cycles[cycle, phase] = np.nan
                continue
            window = min(max(at - period // 2, 0), last_window)
            level = sums[window + period] - sums[window]
            if span:
                # Near the ends the window can't be centred, and a trend would leak into the season.
                early = min(max(window - span // 2, 0), last_window - span)
                rise = sums[early + span + period] - sums[early + span] - sums[early + period] + sums[early]
                level += (at - window - (period - 1) / 2) * rise / span
            cycles[cycle, phase] = values[at] - level / period
    return cycles


@inner
def _fading_mean(cycles: Floats, fade: float) -> Floats:
    means = np.empty(cycles.shape[1])
    for phase in range(len(means)):
        total, weights, weight = 0.0, 0.0, 1.0
        for value in cycles[:, phase]:
            if not np.isnan(value):
                total += weight * value
                weights += weight
            weight *= fade
        means[phase] = total / weights
    return means


@inner
def _median(cycles: Floats) -> Floats:
    # An insertion sort: there are at most eight values, and this is called for every phase of every origin.
    medians, ordered = np.empty(cycles.shape[1]), np.empty(len(cycles))
    for phase in range(len(medians)):
        count = 0
        for value in cycles[:, phase]:
            if not np.isnan(value):
                place = count
                while place and ordered[place - 1] > value:
                    ordered[place] = ordered[place - 1]
                    place -= 1
                ordered[place] = value
                count += 1
        medians[phase] = (ordered[(count - 1) // 2] + ordered[count // 2]) / 2
    return medians


@inner
def _smooth(profile: Floats, radius: int) -> Floats:
    """A moving average round the cycle."""
    smoothed, total = np.empty(len(profile)), 0.0
    for i in range(-radius - 1, radius):
        total += profile[i]
    for i in range(len(profile)):
        total += profile[(i + radius) % len(profile)] - profile[i - radius - 1]
        smoothed[i] = total / (2 * radius + 1)
    return smoothed


@inner
def _pool_similar_days(week: Floats, day: int) -> Floats:
    """Average each day with those of like shape: a few weeks hold few Tuesdays, but many working days."""
    count = len(week) // day
    days = week.reshape((count, day))
    distances, offsets = np.empty((count, count)), np.empty((count, count))
    nearest = np.full((count, 1), np.inf)
    for one in range(count):
        for other in range(count):
            total, squares = 0.0, 0.0
            for i in range(day):
                total += days[one, i] - days[other, i]
                squares += (days[one, i] - days[other, i]) ** 2
            offsets[one, other] = total / day
            distances[one, other] = max(squares - total**2 / day, 0.0)
            if other != one:
                nearest[one, 0] = min(nearest[one, 0], distances[one, other])
    noise = _median(nearest)[0] + 1e-300
    pooled = np.zeros(len(week))
    for one in range(count):
        weights = 0.0
        for other in range(count):
            weight = np.exp(-max(distances[one, other] / noise - 1, 0.0) / 1.5)
            weights += weight
            for i in range(day):
                pooled[one * day + i] += weight * (days[other, i] + offsets[one, other] / 2)
        for i in range(day):
            pooled[one * day + i] /= weights
    return pooled
