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
    *("spread", "heaviness", "closeness", "close_spread", "skew", "rounding", "burstiness"),
    *("youth", "age", "spacing", "density", "block_size", "roughness", "wander", "spikiness"),
)
VIEWS, TERMS = len(VIEW_NAMES), len(TERM_NAMES)
TAIL_TERMS = TERM_NAMES.index("youth")  # Those before it describe one tail, and the rest the whole series.

# The rows of the weights: margins over each view's usual peak, margins over its record, and two for ordinary values.
OVER_RECORD, ORDINARY_DEVIATIONS, ORDINARY_LEEWAY = VIEWS, 2 * VIEWS, 2 * VIEWS + 1
_ORDINARY_ROWS = {"deviations": ORDINARY_DEVIATIONS, "leeway": ORDINARY_LEEWAY}
NEVER = 100.0

Margins = dict[str, dict[str, dict[str, float]]]


def read_margins() -> Margins:
    return tomllib.loads(MARGINS_FILE.read_text(encoding="utf-8"))


def weights_of(margins: Margins) -> NDArray[np.float64]:
    """A row for each margin: the weight of each term in its logarithm, and then a constant."""
    weights = np.zeros((2 * VIEWS + 2, TERMS + 1))
    weights[:, TERMS] = NEVER
    for group, table in margins.items():
        for view, constant in table["views"].items():
            if view in _ORDINARY_ROWS:
                row = _ORDINARY_ROWS[view]
            else:
                row = VIEW_NAMES.index(view) + (OVER_RECORD if group.startswith("record") else 0)
            weights[row] = [*(table["terms"].get(term, 0.0) for term in TERM_NAMES), constant]
    return weights
