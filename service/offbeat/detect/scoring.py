"""Scores new samples of many series in one compiled call."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, DTypeLike, NDArray

from offbeat.compiling import compiling_alongside
from offbeat.detect import shapes
from offbeat.detect.kernel import score_all
from offbeat.detect.limits import new_scratch
from offbeat.detect.model import PROFILE, new_models
from offbeat.detect.records import INCIDENT, RESULT, VERDICT, Ending, Status
from offbeat.detect.rulebook import Rulebook
from offbeat.detect.tails import MIN_BLOCKS
from offbeat.rules import Rule
from offbeat.units import describe_duration

__all__ = ["Rulebook", "Scored", "score", "waiting_for", "warm_up"]


class Scored(NamedTuple):
    done: NDArray[np.int64]  # Samples consumed, per series.
    results: NDArray[np.void]  # One per sample given; zeros for those not consumed.
    incidents: NDArray[np.void]  # Those that closed, and open ones that opened or had an anomaly.
    incident_series: NDArray[np.int64]

    @property
    def closed(self) -> NDArray[np.void]:
        return np.compress(self.incidents["ending"] != Ending.OPEN.value, self.incidents)


def score(
    models: NDArray[np.void],
    rows: NDArray[np.int64],
    rule_ids: NDArray[np.int64],
    rulebook: Rulebook,
    offsets: NDArray[np.int64],
    times: NDArray[np.int64],
    values: NDArray[np.float64],
    profiles: NDArray[np.void],
    profile_rows: NDArray[np.int64],
    marks: NDArray[np.uint8] | None = None,
    verdicts: NDArray[np.void] | None = None,
) -> Scored:
    """Series k is `models[rows[k]]`, updated in place, with the samples from `offsets[k]` to `offsets[k + 1]`.

    Samples are finite, rise strictly in time and follow the model's last. `profiles[profile_rows[k]]` answers the fit
    that the model has asked for, or the row is -1. A series stops before a sample that needs a profile it lacks.
    `marks` are those of `lessons`, one a sample. `verdicts`, a classic detector's, take the place of the default one.
    """
    rows, rule_ids, offsets, times, profile_rows = (
        _as_compiled(array, np.int64) for array in (rows, rule_ids, offsets, times, profile_rows)
    )
    local, holiday = rulebook.local_calendar(rule_ids, offsets, times)
    done, results = np.zeros(len(rows), np.int64), np.zeros(len(times), RESULT)
    # An incident takes one sample to open and another to close.
    capacity = len(times) // 2 + 2 * len(rows)
    incidents, incident_series = np.empty(capacity, INCIDENT), np.empty(capacity, np.int64)
    reported = score_all(
        models,
        rows,
        rulebook.packed,
        rule_ids,
        offsets,
        times,
        local,
        holiday,
        _as_compiled(values, np.float64),
        np.zeros(len(times), np.uint8) if marks is None else marks,
        np.zeros(0, VERDICT) if verdicts is None else verdicts,
        _as_compiled(profiles, PROFILE),
        profile_rows,
        done,
        results,
        incidents,
        incident_series,
        new_scratch(),
    )
    return Scored(done, results, incidents[:reported].copy(), incident_series[:reported].copy())


def _as_compiled(given: ArrayLike, dtype: DTypeLike) -> NDArray[Any]:
    """Any other type or layout would compile the kernel again."""
    array = np.asarray(given, dtype)
    return array if array.flags.carray else array.copy()


def warm_up() -> None:
    """Compiles the kernels, or loads them from numba's cache."""
    rulebook, zero = Rulebook(), np.zeros(1, np.int64)
    rule_ids = np.array([rulebook.index(Rule())])
    with compiling_alongside(shapes.warm_up):
        score(new_models(1), zero, rule_ids, rulebook, np.arange(2), zero, np.zeros(1), np.zeros(0, PROFILE), zero - 1)
    shapes.warm_up()


def waiting_for(model: np.void) -> str:
    """What a series that is still learning lacks, or "" if it lacks nothing."""
    missing = MIN_BLOCKS - int(model["blocks"]) + (not model["count"])
    if missing < 0 or model["status"] != Status.LEARNING:
        return ""
    wait = f", about {describe_duration((missing + 1) * int(model['step']))}" if model["step"] else ""
    return f"{missing + 1} more sample{'s' if missing else ''}{wait}"
