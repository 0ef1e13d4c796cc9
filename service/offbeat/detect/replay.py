"""Runs one series through the live detector, learning as it goes: for a backtest, and for catching up."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from offbeat.detect.learn import Fit, learn
from offbeat.detect.model import PROFILE
from offbeat.detect.records import INCIDENT, RESULT
from offbeat.detect.scoring import Rulebook, score
from offbeat.detect.summary import History
from offbeat.rules import Rule
from offbeat.units import FAR_FUTURE, FAR_PAST

# The kernel stops at each fit, so a longer batch would mostly be prepared in vain.
BATCH_SAMPLES = 4096


class Replayed(NamedTuple):
    results: NDArray[np.void]
    incidents: NDArray[np.void]  # Those that closed. An open one is in the model.
    fits: list[Fit]


def replay(
    model: NDArray[np.void], rule: Rule, history: History, until: int = FAR_FUTURE, described: bool = True
) -> Replayed:
    """Scores the samples after the model's last, up to and including `until`. `model`, an array of one, is updated."""
    first, stop = np.searchsorted(history.times, [model["last_time"][0], until], side="right").tolist()
    rulebook, row = Rulebook(), np.zeros(1, np.int64)
    rule_ids = np.array([rulebook.index(rule)])
    results = np.zeros(max(stop - first, 0), RESULT)
    closed, fits = [np.zeros(0, INCIDENT)], []
    position = first
    while position < stop:
        times = history.times[position : min(position + BATCH_SAMPLES, stop)]
        values = history.values[position : position + len(times)]
        profiles = np.zeros(0, PROFILE)
        through = int(model["fit_through"][0])
        if through != FAR_PAST and times[0] >= model["fit_applies"][0]:
            slots = history.lessons.learnable(history.slots(int(model["fit_since"][0]), through))
            fits.append(learn(slots, through, rule, described))
            profiles = np.frombuffer(bytearray(fits[-1].profile.tobytes()), PROFILE)
        offsets, marks = np.array([0, len(times)]), history.lessons.marks(times)
        scored = score(model, row, rule_ids, rulebook, offsets, times, values, profiles, row + len(profiles) - 1, marks)
        done = int(scored.done[0])
        results[position - first :][:done].view(np.uint8)[:] = scored.results[:done].view(np.uint8)
        if len(scored.incidents):
            closed.append(scored.closed)
        position += done
    return Replayed(results, np.concatenate(closed, dtype=INCIDENT), fits)
