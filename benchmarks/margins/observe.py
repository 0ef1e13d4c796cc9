"""Runs the real kernel over labelled series, and notes how far each view rose and what its margin was based on."""

import numba
import numpy as np
from generated import Labelled

from offbeat.detect.incidents import CLOSED, quiet_samples
from offbeat.detect.kernel import take_profile, take_sample
from offbeat.detect.limits import new_scratch, view_of
from offbeat.detect.margins import CONSTANT, NEVER, OVER_RECORD, TERMS, read_margins, weights_of
from offbeat.detect.model import PROFILE, TAILS, new_models
from offbeat.detect.records import RESULT
from offbeat.detect.replay import replay
from offbeat.detect.rulebook import Rulebook
from offbeat.detect.summary import SLOT, History
from offbeat.rules import Rule
from offbeat.units import FAR_PAST

# A view of one sample that some plausible margin would flag. Sizes are logarithms.
PEAK = np.dtype(
    [
        ("sample", "i8"),
        ("quiet", "i8"),  # How many calm samples would close its incident.
        ("row", "i8"),  # Of the weights.
        ("height", "f4"),  # Over the usual peak, or over the record.
        ("over_floor", "f4"),
        ("terms", "f4", (TERMS,)),
    ]
)
LOWEST_OVER_USUAL = 1.5
IN_USE = weights_of(read_margins())[:, CONSTANT] != NEVER


def fit_profiles(series: Labelled) -> np.ndarray:
    """Profiles don't depend on the margins, so they are fitted once."""
    history = History(np.zeros(0, SLOT), series.times, series.values)
    fits = replay(new_models(1), Rule(), history, described=False).fits
    return np.array([fit.profile for fit in fits], PROFILE)


def observe(series: Labelled, profiles: np.ndarray) -> np.ndarray:
    rulebook, count = Rulebook(), len(series.times)
    rulebook.index(Rule())
    peaks = np.empty(2 * TAILS * count, PEAK)
    state = new_models(1), rulebook.packed, np.zeros(count, RESULT), new_scratch()
    return peaks[: _run(*state, series.times, series.values, profiles, peaks)].copy()


@numba.njit(error_model="numpy")
def _run(models, rules, results, scratches, times, values, profiles, peaks):
    model, scratch = models[0], scratches[0]
    fits = found = limits_count = 0
    bases, floors, terms = np.ones((TAILS, 2)), np.full(TAILS, np.inf), np.zeros((TAILS, TERMS))
    for i, time in enumerate(times):
        if model["fit_through"] != FAR_PAST and time >= model["fit_applies"]:
            take_profile(model, profiles[fits], time, time)
            fits += 1
        if model["limits_count"] != limits_count:
            limits_count = model["limits_count"]
            for tail in range(TAILS):
                bases[tail, 0], bases[tail, 1] = model["usual"][tail], scratch["records"][tail]
                floors[tail] = scratch["floors"][tail] if limits_count else np.inf
                for term in range(TERMS):
                    terms[tail, term] = scratch["terms"][tail, term]
        if take_sample(model, rules[0], time, time, False, values[i], results[i], scratch) == CLOSED:
            model["incident"]["started_at"] = FAR_PAST
        for tail in range(TAILS):
            view = scratch["evidence"][tail]
            for base in range(2):
                row, least = view_of(tail) + base * OVER_RECORD, 1.0 if base else LOWEST_OVER_USUAL
                if IN_USE[row] and view > max(0.9 * floors[tail], least * bases[tail, base]):
                    peak = peaks[found]
                    peak["sample"], peak["quiet"], peak["row"] = i, quiet_samples(model["step"]), row
                    peak["height"] = min(np.log(view / bases[tail, base]), 20.0)
                    peak["over_floor"] = min(np.log(view / (floors[tail] + 1e-170)), 20.0)
                    for term in range(TERMS):
                        peak["terms"][term] = terms[tail, term]
                    found += 1
    return found
