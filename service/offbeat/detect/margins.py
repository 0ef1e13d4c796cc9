"""Reads margins.toml: how far each view may rise, as a sum of a few terms that describe the series."""

import tomllib
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

MARGINS_FILE = Path(__file__).with_name("margins.toml")

# In the order of the model's tails.
VIEW_NAMES = (
    *("value", "residual", "surprise", "jump", "medium_mean", "long_mean", "value_mean"),
    *("volatility", "flat_run", "pattern"),
)
TERM_NAMES = (
    *("spread", "scatter", "burstiness", "skew", "closeness", "record_gap", "value_spread"),
    *("constant", "youth", "seasonal", "density", "spacing", "block_size", "roughness", "wander"),
)
VIEWS, TERMS = len(VIEW_NAMES), len(TERM_NAMES)
TAIL_TERMS = CONSTANT = TERM_NAMES.index("constant")  # Those before it describe one tail, and the rest the series.

# The rows of the weights: the margin over each view's usual peak, and then the one over its record.
ROW_NAMES = (*VIEW_NAMES, *(f"{view}_record" for view in VIEW_NAMES))
OVER_RECORD = VIEWS
NEVER = 100.0  # The constant of a margin that is not in use.

# Margins that share a weight.
_SUDDEN = ("surprise", "jump")
_MEANS = ("medium_mean", "long_mean", "volatility")
_USUAL = (*_SUDDEN, "residual", *_MEANS)
_SLOW_RECORDS = ("value_mean_record", "volatility_record", "pattern_record")
_RECORDS = ("value_record", "residual_record", *_SLOW_RECORDS)
_GROUPS = {
    "sudden": _SUDDEN,
    "means": _MEANS,
    "usual": _USUAL,
    "slow_records": _SLOW_RECORDS,
    "records": _RECORDS,
    "all": (*_USUAL, "pattern", *_RECORDS),
}

Margins = dict[str, dict[str, float]]  # By term, and then by margin or group.


def read_margins() -> Margins:
    return tomllib.loads(MARGINS_FILE.read_text(encoding="utf-8"))


def rows_of(name: str) -> list[int]:
    return [ROW_NAMES.index(row) for row in _GROUPS.get(name, (name,))]


def weights_of(margins: Margins) -> NDArray[np.float64]:
    """A row for each margin: the weight of each term in its logarithm."""
    weights = np.zeros((len(ROW_NAMES), TERMS))
    weights[:, CONSTANT] = [0.0 if name in margins["constant"] else NEVER for name in ROW_NAMES]
    for term, table in margins.items():
        for name, weight in table.items():
            weights[rows_of(name), TERM_NAMES.index(term)] += weight
    return weights
