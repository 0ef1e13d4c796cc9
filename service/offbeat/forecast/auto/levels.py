"""Candidates made of a seasonal profile and a guess at where the level goes."""

import numpy as np

from offbeat.analysis.arrays import Floats, Integers
from offbeat.analysis.ranks import median_of_first
from offbeat.compiling import compiled, inner
from offbeat.forecast.auto.profiles import seasonal_profiles

# What `_measure` reads off the seasonally adjusted history: five levels and two slopes.
_MEASURES = 7
_CYCLE_WITHOUT_SEASON = 4
# The weight of each course before any evidence. A trend that has held is less likely to go on than its record says.
COURSE_PRIORS = np.array([3, 1, 1, 1, 1, 1, 1, 1, 1, 3, 0.3, 0.3])


def level_paths(values: Floats, origins: Integers, leads: Integers, short: int, long: int) -> Floats:
    """Forecasts by candidate, origin and lead: every profile with every course of the level."""
    cycle = short if short > 1 else _CYCLE_WITHOUT_SEASON
    sums = np.concatenate([[0], values.cumsum()])
    measures, seasons = _measure_at_origins(values, sums, origins, leads, short, long, cycle)
    paths: Floats = measures[:, None] @ _courses(leads, cycle) + seasons[:, None]
    return paths.reshape(-1, len(origins), len(leads))


def _courses(leads: Integers, cycle: int) -> Floats:
    """The share of each measure in the level, by course, measure and lead."""
    last, fast, middling, cycle_mean, slow, drift, recent_drift = np.eye(_MEASURES)[:, :, None] * np.ones(len(leads))
    spans = max(cycle / 48, 1), max(cycle / 6, 1.5), cycle, 3 * cycle
    brief, quick, gradual, lasting = (np.exp(-leads / span) for span in spans)
    return np.array(
        [
            last,
            middling,
            cycle_mean,
            slow,
            cycle_mean + quick * (last - cycle_mean),
            slow + gradual * (last - slow),
            slow + quick * (fast - slow),
            slow + lasting * (cycle_mean - slow) + brief * (fast - cycle_mean),
            last + drift * leads,
            fast + drift * (leads + 1) / 2,  # Half the drift, as in the Theta method.
            cycle_mean + recent_drift * ((1 - lasting) * 3 * cycle + cycle / 2),
            cycle_mean + drift * (leads + (cycle - 1) / 2),
        ]
    )


@compiled
def _measure_at_origins(
    values: Floats, sums: Floats, origins: Integers, leads: Integers, short: int, long: int, cycle: int
) -> tuple[Floats, Floats]:
    """The measures of the level and the season ahead, each by profile and origin."""
    measures, seasons = np.empty((0, 0, 0)), np.empty((0, 0, 0))
    for o, origin in enumerate(origins):
        profiles = seasonal_profiles(values, sums, origin, short, long)
        if o == 0:
            measures = np.empty((len(profiles), len(origins), _MEASURES))
            seasons = np.empty((len(profiles), len(origins), len(leads)))
        adjusted = np.empty(min(origin, 14 * cycle))
        for p, profile in enumerate(profiles):
            phase = -len(adjusted) % len(profile)
            for i in range(len(adjusted)):
                adjusted[i] = values[origin - len(adjusted) + i] - profile[phase]
                phase = phase + 1 if phase + 1 < len(profile) else 0
            _measure(adjusted, cycle, measures[p, o])
            for i, lead in enumerate(leads):
                seasons[p, o, i] = profile[(lead - 1) % len(profile)]
    return measures, seasons


@inner
def _measure(adjusted: Floats, cycle: int, measures: Floats) -> None:
    fast = middling = adjusted[max(len(adjusted) - max(2 * cycle, 30), 0)]
    rate = 1 / max(cycle / 12, 4)
    for value in adjusted[-max(2 * cycle, 30) :]:
        fast += (value - fast) / 2
        middling += (value - middling) * rate
    measures[0], measures[1], measures[2] = adjusted[-1], fast, middling
    measures[3] = adjusted[-cycle:].mean()
    thinned = adjusted[-7 * cycle :: 1 + cycle // 50].copy()
    measures[4] = median_of_first(thinned, len(thinned))
    width = min(cycle, len(adjusted) // 2)
    latest, whole = adjusted[-width:].mean(), len(adjusted) - width
    recent = min(3 * cycle, whole)
    measures[5] = (latest - adjusted[:width].mean()) / whole
    measures[6] = (latest - adjusted[whole - recent : whole - recent + width].mean()) / recent
