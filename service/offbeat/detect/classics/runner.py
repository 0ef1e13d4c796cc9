"""Runs one series through a classic: a stretch of samples between two fits at a time."""

from importlib import import_module

import numpy as np
from numpy.typing import NDArray

from offbeat.analysis.arrays import Floats, Integers
from offbeat.detect.classics.fitting import refit
from offbeat.detect.classics.method import LONGEST_WINDOW, Method, Verdicts, windows_of
from offbeat.detect.classics.state import state_in
from offbeat.detect.model import PROFILE
from offbeat.detect.records import INCIDENT, RESULT, VERDICT
from offbeat.detect.replay import Replayed
from offbeat.detect.rulebook import Rulebook
from offbeat.detect.scoring import score
from offbeat.detect.summary import LARGEST_VALUE, History
from offbeat.rules import Rule

_BATCH_SAMPLES = 1024  # Their windows fit the processor's cache.
_LARGEST_DEVIATION = 1e9  # In standard deviations, so that no method overflows.


def replay_classic(model: NDArray[np.void], rule: Rule, history: History, until: int) -> Replayed:
    method: Method = import_module(f"offbeat.detect.classics.{rule.detector}").METHOD
    rulebook, row, no_profiles = Rulebook(), np.zeros(1, np.int64), np.zeros(0, PROFILE)
    rule_ids = np.array([rulebook.index(rule)])
    first, stop = np.searchsorted(history.times, [model["last_time"][0], until], side="right").tolist()
    results = np.zeros(max(stop - first, 0), RESULT)
    incidents, fits, position = [np.zeros(0, INCIDENT)], [], first
    with state_in(model, method) as state:
        while position < stop:
            times = history.times[position : min(position + _BATCH_SAMPLES, stop)]
            if method.fitting and not _before_next_fit(model[0], state, method, times):
                fits.append(refit(model[0], state, method.fitting, history, int(times[0])))
            times = times[: _before_next_fit(model[0], state, method, times)]
            values = history.values[position : position + len(times)]
            offsets, verdicts = np.array([0, len(times)]), _judge(model[0], state, method, values)
            scored = score(model, row, rule_ids, rulebook, offsets, times, values, no_profiles, row - 1, None, verdicts)
            results[position - first :][: len(times)] = scored.results
            incidents.append(scored.closed)
            position += len(times)
    return Replayed(results, np.concatenate(incidents, dtype=INCIDENT), fits)


def _before_next_fit(model: np.void, state: np.void, method: Method, times: Integers) -> int:
    """How many of these samples can be taken as the model is."""
    if (lacking := _samples_to_start(method) - int(model["count"])) > 0:
        return lacking
    if method.fitting is None:
        return len(times)
    return 0 if model["profile_through"] < model["first_time"] else int(np.searchsorted(times, state["next_fit"]))


def _samples_to_start(method: Method) -> int:
    return LONGEST_WINDOW if method.fitting else method.window - 1


def _judge(model: np.void, state: np.void, method: Method, values: Floats) -> NDArray[np.void]:
    """The verdict on each value. They join the recent ones."""
    known = np.concatenate([state["recent"], np.clip(values, -LARGEST_VALUE, LARGEST_VALUE)])
    state["recent"] = known[-LONGEST_WINDOW:]
    known = known[LONGEST_WINDOW + 1 - method.window :]
    centre, scale = (float(state["centre"]), float(state["scale"])) if method.fitting else (0.0, 1.0)
    verdicts = np.full(len(values), np.nan, VERDICT)
    if model["count"] < _samples_to_start(method) or not scale:
        return verdicts
    if method.fitting:
        known = np.clip((known - centre) / scale, -_LARGEST_DEVIATION, _LARGEST_DEVIATION)
    found = (
        Verdicts(0, 0, 0) if state["is_flat"] else method.judge(windows_of(known, method.window), state["parameters"])
    )
    verdicts["expected"], verdicts["oddness"] = centre + scale * found.expected, found.oddness
    verdicts["below"], verdicts["above"] = scale * found.below, scale * found.above
    return verdicts
