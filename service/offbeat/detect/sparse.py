"""Counts of rare events, such as the orders of a small country. Their tails are mostly empty, so chance judges them."""

import numpy as np

from offbeat.compiling import step
from offbeat.units import DAY, SECOND

LONGEST_USUAL_WAIT = 10 * DAY  # Anything rarer is news each time, as when a flag says that a job has failed.
WINDOW_SAMPLES = 4
BUSY_HOURS = 2.0  # How many times the mean rate the events may come at for a while.
TELLING_SILENCE = 12.0  # In mean waits between events.
SCRAPE_JITTER = 0.1
_YEAR = 365 * DAY


@step
def note_events(model: np.void, time: int, x: float) -> None:
    """A run of samples above zero counts against: it is an outage or a machine that is on, and not chance."""
    if x > 0:
        model["lone_events"] = max(model["lone_events"] + (-0.5 if model["previous"] else 1), 0)
        if 2 * (time - model["last_time"]) < 3 * model["step"]:  # Across a missed scrape, one event is a lower rate.
            model["one_event"] = min(model["one_event"], x) if model["one_event"] else x
    model["recent_events"] += x - model["recent_events"] / WINDOW_SAMPLES


@step
def most_by_chance(model: np.void, time: int) -> float:
    """What a Poisson count reaches about once a year, less what has just come. Negative for other series."""
    one = model["one_event"]
    if not (model["non_negative"] and model["cma"] < one / 2):
        return -1.0
    is_rate = abs(one * model["step"] / SECOND - 1) < SCRAPE_JITTER
    if not (one == 1 or is_rate) or time - model["first_time"] >= model["lone_events"] * LONGEST_USUAL_WAIT:
        return -1.0
    mean = BUSY_HOURS * WINDOW_SAMPLES * model["lone_events"] / model["count"]
    events, times_a_year = 0, mean * _YEAR / model["step"]
    while times_a_year >= 1:
        events += 1
        times_a_year *= mean / (events + 1)
    return float(np.rint(max(events - model["recent_events"] / one, 0.0)) * one * (1 + 2 * SCRAPE_JITTER * is_rate))


@step
def may_be_stuck(model: np.void) -> bool:
    return bool(model["previous"] or model["flat_run"] * model["cma"] > TELLING_SILENCE * model["one_event"])
