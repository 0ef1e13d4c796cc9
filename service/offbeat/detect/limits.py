"""Each view's limit: a margin over its usual peak, or a smaller margin over its record, whichever is lower.

The first catches an outage even the third time. The second catches what a wild series has never done before.
Margins depend on the shape of the tail and never on a value, so a series' unit, offset and sign don't matter.
"""

import math

import numpy as np
from numpy.typing import NDArray

from offbeat.detect.compiled import step
from offbeat.detect.margins import (
    ORDINARY_DEVIATIONS,
    ORDINARY_LEEWAY,
    OVER_RECORD,
    TAIL_TERMS,
    TERMS,
    read_margins,
    weights_of,
)
from offbeat.detect.model import (
    FLAT_RUN,
    JUMP,
    LONG_MEAN,
    MAX_SUPPORT_VECTORS,
    MEDIUM_MEAN,
    PATTERN,
    RESIDUAL,
    SURPRISE,
    TAIL_BLOCKS,
    TAILS,
    VOLATILITY,
)
from offbeat.detect.records import VERDICT
from offbeat.detect.tails import CONNECTED, HIGH, HIGHER, LOW, MEDIAN, RANKS, RECURRING, log_size, opposite, rank_peaks
from offbeat.units import DAY, MINUTE

MIN_LOG_MARGIN = 0.02
RECURRING_MARGIN = 1.25
HABIT_SHARE = 0.9  # Averages vary less than single samples, and need less room over a habit.
ACCEPTED_MARGIN = 1.6
MAX_LEEWAY = 3.0
# Differences below these shares are the arithmetic's own: of the level, and of the table of seasons.
LEVEL_ROUNDING, TABLE_ROUNDING = 1e-12, 1e-6

_WEIGHTS = weights_of(read_margins())

# Room for the kernel to work in. Nothing in it outlives a sample.
SCRATCH = np.dtype(
    [
        ("views", "f8", (TAILS,)),
        ("evidence", "f8", (TAILS,)),
        ("svm_terms", "f8", (MAX_SUPPORT_VECTORS,)),
        ("mark", "u1"),
        ("is_classic", "?"),
        ("verdict", VERDICT),
        ("deviations", "f8"),
        ("ranked", "f4", (TAIL_BLOCKS,)),
        ("ranks", "f8", (TAILS, RANKS)),
        ("terms", "f8", (TAILS, TERMS)),
        ("records", "f8", (TAILS,)),
        ("floors", "f8", (TAILS, 2)),  # Under each of the two limits; for tuning.
    ],
    align=True,
)


def new_scratch() -> NDArray[np.void]:
    return np.zeros(1, SCRATCH)


@step
def view_of(tail: int) -> int:
    return tail // 2 if tail < VOLATILITY else tail - VOLATILITY // 2


@step
def is_momentary(tail: int) -> bool:
    return tail < MEDIUM_MEAN or tail == PATTERN


@step
def update_limits(model: np.void, time: int, scratch: np.void) -> None:
    ranks, terms = scratch["ranks"], scratch["terms"]
    for tail in range(TAILS):
        rank_peaks(model, tail, scratch["ranked"], ranks[tail])
    for tail in range(TAILS):
        _describe_tail(model, tail, scratch)
    _describe_series(model, time, terms[0, TAIL_TERMS:])
    for tail in range(TAILS):
        for term in range(TAIL_TERMS, TERMS):
            terms[tail, term] = terms[0, term]
        # What was just accepted as the new normal is not yet the usual.
        floor = ACCEPTED_MARGIN * model["accepted"][tail] if time < model["settling_until"] else 0.0
        habit = RECURRING_MARGIN * math.exp(ranks[tail, RECURRING])
        over_usual = max(floor, habit, model["usual"][tail] * _margin(view_of(tail), terms[tail]))
        least = max(floor, habit if is_momentary(tail) else habit * HABIT_SHARE)
        over_record = max(least, scratch["records"][tail] * _margin(OVER_RECORD + view_of(tail), terms[tail]))
        model["limits"][tail] = min(over_usual, over_record)
        scratch["floors"][tail, 0], scratch["floors"][tail, 1] = max(floor, habit), least
        if tail < JUMP:  # The band leaves records out, so that an outage does not widen it.
            model["band_limits"][tail] = over_usual
    model["ordinary_deviations"] = _margin(ORDINARY_DEVIATIONS, terms[0])
    model["ordinary_leeway"] = min(_margin(ORDINARY_LEEWAY, terms[0]), MAX_LEEWAY)
    model["limits_count"], model["limits_due"] = model["count"], False


@step
def _margin(row: int, terms: NDArray[np.float64]) -> float:
    total = _WEIGHTS[row, TERMS]
    for term in range(TERMS):
        total += _WEIGHTS[row, term] * terms[term]
    return math.exp(max(total, MIN_LOG_MARGIN))


@step
def _within(number: float, reach: float) -> float:
    return min(max(number, -reach), reach)


@step
def _density(model: np.void) -> float:
    return min(max(math.log(5 * MINUTE / model["step"]) / math.log(5), 0.0), 1.0)


@step
def _least_peak(model: np.void, tail: int) -> float:
    if tail == FLAT_RUN:
        return 2.0
    if tail == PATTERN or tail // 2 == JUMP // 2:
        return 1.0
    profile, rhythm = model["profile"], model["rhythm"]
    table = profile["unit"] * profile["season_count"] + rhythm["unit"] * rhythm["lag"]
    least: float = LEVEL_ROUNDING * abs(model["level"]) + TABLE_ROUNDING * table + 1e-150
    return least


@step
def _describe_tail(model: np.void, tail: int, scratch: np.void) -> None:
    """Sets the tail's usual peak and record, and the terms that say how the rest of it lies to them."""
    own, other = scratch["ranks"][tail], scratch["ranks"][opposite(tail)]
    # Where most blocks are empty, as in a count of rare events, the busier ones say what is usual.
    usual = max(own[MEDIAN], own[HIGH] - 1.4, own[HIGHER] - 2.3, other[HIGH] - 2.3, math.log(_least_peak(model, tail)))
    record = max(model["log_records"][tail], log_size(model["peaks"][tail]), usual)
    model["usual"][tail], model["reach"][tail] = math.exp(usual), math.exp(max(own[HIGHER], usual))
    scratch["records"][tail] = math.exp(record)
    closeness = 2 * math.exp(2 * (usual - record))
    terms = scratch["terms"][tail]
    terms[0] = _within(usual - own[LOW], 2.0)
    terms[1] = min(max(own[CONNECTED] - usual, 0.0 if tail == FLAT_RUN else -3.0), 3.0)
    terms[2] = closeness
    terms[3] = closeness * min(own[HIGH] - own[LOW], 1.0)
    terms[4] = _within(usual - other[MEDIAN], 1.0)
    terms[5] = min(model["resolution"] / model["usual"][min(tail, RESIDUAL + tail % 2)], 2.0)
    terms[6] = _within(own[HIGHER] - usual, 2.5) * (1 - _density(model))


@step
def _log_width(model: np.void, view: int) -> float:
    return math.log(model["usual"][view] + model["usual"][view + 1])


@step
def _describe_series(model: np.void, time: int, terms: NDArray[np.float64]) -> None:
    """The terms that all tails share, each centred near 0. margins.toml says what they mean."""
    residual, surprise = _log_width(model, RESIDUAL), _log_width(model, SURPRISE)
    terms[0] = 4 / math.sqrt(model["count"] - model["tails_from_count"])
    terms[1] = _within(math.log((time - model["tails_from_time"]) / (2 * DAY)), 1.5)
    terms[2] = _within(math.log(model["step"] / (15 * MINUTE)) / 2, 1.4)
    terms[3] = _density(model)
    terms[4] = min(math.log(model["block_size"]), 6.0) / 2 - 1.5
    terms[5] = _within(surprise - residual, 3.0)
    terms[6] = _within(_log_width(model, LONG_MEAN) - residual + 1.5, 2.0)
    terms[7] = _within(surprise - math.log(model["usual"][VOLATILITY]) - 2, 2.0)
