"""Each view's limit: a margin over its usual peak, or a smaller margin over its record, whichever is lower.

The first catches an outage even the third time. The second catches what a wild series has never done before.
Margins depend on the shape of the tail and never on a value, so they ignore a series' unit, offset and sign.
"""

import math

import numpy as np
from numpy.typing import NDArray

from offbeat.compiling import step
from offbeat.detect.margins import OVER_RECORD, TAIL_TERMS, TERMS, read_margins, weights_of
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
    VALUE,
    VALUE_MEAN,
    VOLATILITY,
)
from offbeat.detect.records import VERDICT
from offbeat.detect.tails import HIGH, HIGHER, LOW, MEDIAN, RANKS, RECURRING, log_size, opposite, rank_peaks
from offbeat.detect.views import CLIP_PEAKS, LONG, MEDIUM, VOLATILE, samples_seen
from offbeat.units import MINUTE

MIN_LOG_MARGIN = 0.02
RECURRING_MARGIN = 1.25
HABIT_SHARE = 0.9  # Averages vary less than single samples, and need less room over a habit.
ACCEPTED_MARGIN = 1.6
WILD_MARGIN = 4.0
LONE_SAMPLES = 2.1  # So that two stray samples are not enough to trip a mean.
LEAST_FLAT_RUN = 8.0  # In samples: shorter runs say nothing about a series.
# Differences below these shares are the arithmetic's own: of the level, and of the table of seasons.
LEVEL_ROUNDING, TABLE_ROUNDING = 1e-12, 1e-6
NOISELESS_SHARE = 0.01  # A season with no noise at all gives no scale but its own height.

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
        ("ranked", "f4", (TAILS, TAIL_BLOCKS)),
        ("ranks", "f8", (TAILS, RANKS)),
        ("terms", "f8", (TAILS, TERMS)),
        ("log_usual", "f8", (TAILS,)),
        ("records", "f8", (TAILS,)),
        ("floors", "f8", (TAILS,)),  # Under both limits; for tuning.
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
    return tail < MEDIUM_MEAN


@step
def update_limits(model: np.void, time: int, scratch: np.void) -> None:
    ranks, terms = scratch["ranks"], scratch["terms"]
    for tail in range(TAILS):
        rank_peaks(model, tail, scratch["ranked"][tail], ranks[tail])
    for tail in range(TAILS):
        _place_tail(model, tail, scratch)
    density = min(max(math.log(5 * MINUTE / model["step"]) / math.log(5), 0.0), 1.0)
    _describe_series(model, density, terms[0, TAIL_TERMS:])
    for tail in range(TAILS):
        _describe_tail(model, tail, density, scratch)
        for term in range(TAIL_TERMS, TERMS):
            terms[tail, term] = terms[0, term]
        floor = scratch["floors"][tail] = _floor(model, tail, time, ranks[tail, RECURRING])
        over_usual = max(floor, model["usual"][tail] * _margin(view_of(tail), terms[tail]))
        over_record = max(floor, scratch["records"][tail] * _margin(OVER_RECORD + view_of(tail), terms[tail]))
        model["limits"][tail] = min(over_usual, over_record)
        if tail < JUMP:  # Records narrow only the band of a wild series, so that an outage does not widen a tame one's.
            model["band_limits"][tail] = min(over_usual, max(over_record, WILD_MARGIN * model["usual"][tail]))
    model["limits_count"], model["limits_due"] = model["count"], False


@step
def _floor(model: np.void, tail: int, time: int, log_habit: float) -> float:
    """No limit is lower than a habit, than what was just accepted as the new normal, or than stray samples reach."""
    habit = RECURRING_MARGIN * math.exp(log_habit) * (1.0 if is_momentary(tail) else HABIT_SHARE)
    accepted = ACCEPTED_MARGIN * model["accepted"][tail] if time < model["settling_until"] else 0.0
    if not MEDIUM_MEAN <= tail <= VOLATILITY:
        return max(habit, accepted)
    source = RESIDUAL if tail < VALUE_MEAN else VALUE if tail < VOLATILITY else SURPRISE
    span = VOLATILE if tail == VOLATILITY else LONG if LONG_MEAN <= tail < VALUE_MEAN else MEDIUM
    one_sample: float = CLIP_PEAKS * max(model["reach"][source], model["reach"][source + 1]) / span
    return max(habit, accepted, LONE_SAMPLES * one_sample)


@step
def _margin(row: int, terms: NDArray[np.float64]) -> float:
    total = 0.0
    for term in range(TERMS):
        total += _WEIGHTS[row, term] * terms[term]
    return math.exp(max(total, MIN_LOG_MARGIN))


@step
def _within(number: float, reach: float) -> float:
    return min(max(number, -reach), reach)


@step
def _least_peak(model: np.void, tail: int) -> float:
    if tail == FLAT_RUN:
        return LEAST_FLAT_RUN
    if tail == PATTERN or tail // 2 == JUMP // 2:
        return 1.0
    profile, rhythm = model["profile"], model["rhythm"]
    height = profile["unit"] * profile["season_count"]
    if profile["error_scale"] < TABLE_ROUNDING**2 * height:
        height *= NOISELESS_SHARE / TABLE_ROUNDING
    table = height + rhythm["unit"] * rhythm["lag"]
    least: float = LEVEL_ROUNDING * abs(model["level"]) + TABLE_ROUNDING * table + 1e-150
    return least


@step
def _place_tail(model: np.void, tail: int, scratch: np.void) -> None:
    """Sets the tail's usual peak, its reach and its record."""
    own, other = scratch["ranks"][tail], scratch["ranks"][opposite(tail)]
    # Where most blocks are empty, as in a count of rare events, the busier ones say what is usual.
    usual = max(own[MEDIAN], own[HIGH] - 1.4, own[HIGHER] - 2.3, other[HIGH] - 2.3, math.log(_least_peak(model, tail)))
    record = max(model["log_records"][tail], log_size(model["peaks"][tail]), usual)
    model["usual"][tail], model["reach"][tail] = math.exp(usual), math.exp(max(own[HIGHER], usual))
    scratch["records"][tail], scratch["log_usual"][tail] = math.exp(record), usual


@step
def _describe_tail(model: np.void, tail: int, density: float, scratch: np.void) -> None:
    """The terms of one tail. margins.toml says what they mean."""
    ranks, terms, usual = scratch["ranks"], scratch["terms"][tail], scratch["log_usual"][tail]
    side, share = tail % 2, model["usual"][tail] / scratch["records"][tail]
    skew = scratch["log_usual"][RESIDUAL + side] - ranks[RESIDUAL + 1 - side, MEDIAN]
    terms[0] = _within(usual - ranks[tail, LOW], 2.0)
    terms[1] = 0.0
    for block in range(model["blocks"]):
        terms[1] += min(abs(scratch["ranked"][tail, block] - usual), 1.0) / model["blocks"]
    terms[2] = _within(ranks[tail, HIGHER] - usual, 2.5) * (1 - density)
    terms[3] = _within(skew, 1.0) if tail < VOLATILITY else 0.0
    terms[4] = 2 * share * share
    terms[5] = min(-log_size(share), 3.0)
    terms[6] = min(ranks[VALUE + side, HIGH] - ranks[VALUE + side, LOW], 2.0)


@step
def _log_width(model: np.void, view: int) -> float:
    return math.log(model["usual"][view] + model["usual"][view + 1])


@step
def _describe_series(model: np.void, density: float, terms: NDArray[np.float64]) -> None:
    """The terms that all tails share."""
    residual = _log_width(model, RESIDUAL)
    terms[0] = 1.0
    terms[1] = 4 / math.sqrt(samples_seen(model))
    terms[2] = model["profile"]["season_count"] > 0
    terms[3] = density
    terms[4] = _within(math.log(model["step"] / (15 * MINUTE)) / 2, 1.4)
    terms[5] = min(math.log(model["block_size"]), 6.0) / 2 - 1.5
    terms[6] = _within(_log_width(model, SURPRISE) - residual, 3.0)
    terms[7] = _within(_log_width(model, LONG_MEAN) - residual + 1.5, 2.0)
