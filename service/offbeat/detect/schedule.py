"""A series' cadence, and when it learns. Both follow from its samples alone."""

import math

import numpy as np

from offbeat.compiling import step
from offbeat.detect.model import RECENT_GAPS
from offbeat.units import DAY, FAR_PAST, HOUR, MINUTE

MIN_FIT_SAMPLES = 12
FIRST_FIT_AGE = HOUR
MATURE_AGE = 21 * DAY  # From then on one more day changes little, and a series learns every other day.
MAX_GRACE = 6 * HOUR
# History to learn from: four weeks and a day at least, and for sparser series enough to show months and years.
MIN_HISTORY = 29 * DAY
MAX_HISTORY = 20 * 366 * DAY
HISTORY_SAMPLES = 2400


@step
def note_first_sample(model: np.void, time: int, value: float) -> None:
    """Series that start together learn at different times, by a hash of their first sample."""
    model["first_time"] = time
    digits = int(math.frexp(value)[0] * 2**20)
    model["stagger"] = (time // 1000 % 1_000_003 * 7919 + digits * 104_729) % 65_521 / 65_521
    model["next_fit"] = time + int(FIRST_FIT_AGE * (1 + model["stagger"]))


@step
def note_gap(model: np.void, gap: int) -> None:
    """Keeps `step` at the median of the latest gaps, which one outage or burst does not move."""
    gaps, seen = model["gaps"], model["count"]
    gaps[(seen - 1) % RECENT_GAPS] = gap
    if gap == model["step"] or (seen > RECENT_GAPS and seen % RECENT_GAPS):
        return
    known = min(seen, RECENT_GAPS)
    for candidate in range(known):
        smaller = equal = 0
        for other in range(known):
            smaller += gaps[other] < gaps[candidate]
            equal += gaps[other] == gaps[candidate]
        if smaller <= known // 2 < smaller + equal:
            model["step"] = gaps[candidate]


@step
def request_fit_if_due(model: np.void, time: int) -> None:
    if time < model["next_fit"] or model["fit_through"] != FAR_PAST or model["count"] < MIN_FIT_SAMPLES:
        return
    age, spacing = time - model["first_time"], min(model["step"], 366 * DAY)
    history = min(max(HISTORY_SAMPLES * spacing, MIN_HISTORY), MAX_HISTORY)
    model["fit_since"] = max(time - history, model["first_time"]) // DAY * DAY
    model["fit_through"] = time
    model["fit_applies"] = time + min(max(age // 8, MINUTE), MAX_GRACE)
    longest = max(DAY if age < MATURE_AGE else 2 * DAY, 4 * spacing)
    if age // 2 < longest:
        model["next_fit"] = time + age // 2
    else:
        phase = int(model["stagger"] * longest)
        model["next_fit"] = (time + longest // 2 - phase) // longest * longest + longest + phase
