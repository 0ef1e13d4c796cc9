"""Which transform, if any, makes a series stationary."""

from dataclasses import dataclass
from math import ceil

import numpy as np

from offbeat.analysis.arrays import Floats, is_constant
from offbeat.analysis.averages import rolling_z_score
from offbeat.analysis.prepare import positive_shift
from offbeat.analysis.stationarity import Stationarity, check_stationarity

_WINDOW_WITHOUT_SEASON = 12


@dataclass(frozen=True)
class Transform:
    name: str
    description: str
    values: Floats  # Shorter than the series by what the transform uses up at the start.
    tests: Stationarity | None  # None where too little is left, or nothing that varies.


def try_transforms(values: Floats, period: int) -> list[Transform]:
    """The mildest first. Without a season (a period of 1) there are no seasonal differences."""
    window = period * ceil(6 / period) if period > 1 else _WINDOW_WITHOUT_SEASON
    detrended, shift = rolling_z_score(values, window)[window - 1 :], positive_shift(values)
    tried = [
        ("raw", "as it is", values),
        ("log", f"after logs of the values plus {shift:g}" if shift else "after logs", np.log(values + shift)),
        ("detrended", f"after detrending by a rolling z-score over {window}", detrended),
        ("difference", "after differencing", np.diff(values)),
    ]
    if period > 1:
        tried += [
            ("seasonal-difference", f"after differencing at lag {period}", values[period:] - values[:-period]),
            (
                "detrended-seasonal-difference",
                f"after detrending, then differencing at lag {period}",
                detrended[period:] - detrended[:-period],
            ),
        ]
    return [Transform(name, description, result, _test(result)) for name, description, result in tried]


def _test(values: Floats) -> Stationarity | None:
    return None if not len(values) or is_constant(values) else check_stationarity(values)


def mildest_stationary(transforms: list[Transform]) -> Transform | None:
    return next((transform for transform in transforms if transform.tests and transform.tests.stationary), None)


def first_fifth_against_rest(values: Floats) -> dict[str, dict[str, float]]:
    parts = zip(("first_fifth", "rest"), np.split(values, [len(values) // 5]), strict=True)
    return {name: {"mean": float(part.mean()), "variance": float(part.var(ddof=1))} for name, part in parts}
