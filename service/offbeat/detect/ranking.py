"""Judging new incidents by how much they resemble those that people have called normal or real."""

import math
from collections.abc import Iterable

import numpy as np
from numpy.typing import NDArray

from offbeat.units import DAY, MINUTE

FEWEST_OF_EACH = 5
_LIKENESS = 1.2

TRAITS = np.dtype(
    [(name, "f8") for name in ("peak_score", "value", "expected", "lower", "upper", "started_at", "length_micros")]
)


def tolerated_score(normal_peaks: Iterable[float], real_peaks: Iterable[float]) -> float:
    """The highest peak that is like one called normal. A verdict that would also cover a real incident is void.

    >>> tolerated_score([2, 5], []), tolerated_score([2, 5], [5.5])
    (6.0, 2.4)
    """
    lowest_real = min(real_peaks, default=math.inf)
    return max((_LIKENESS * peak for peak in normal_peaks if _LIKENESS * peak < lowest_real), default=0.0)


def has_enough(is_real: NDArray[np.bool_]) -> bool:
    return int(min(is_real.sum(), (~is_real).sum())) >= FEWEST_OF_EACH


def rank_incidents(judged: NDArray[np.void], is_real: NDArray[np.bool_], new: NDArray[np.void]) -> NDArray[np.float64]:
    """From 0 to 1, by a supervised SVM: above a half is on the side of the real ones."""
    from scipy.special import expit
    from sklearn.pipeline import make_pipeline
    from sklearn.preprocessing import StandardScaler
    from sklearn.svm import SVC

    # Linear, so that an incident far larger than any judged one ranks high rather than as unknown.
    judge = make_pipeline(StandardScaler(), SVC(kernel="linear", class_weight="balanced"))
    ranks: NDArray[np.float64] = expit(judge.fit(_features(judged), is_real).decision_function(_features(new)))
    return ranks


def _features(traits: NDArray[np.void]) -> NDArray[np.float64]:
    angle = 2 * np.pi * (traits["started_at"] % DAY) / DAY
    with np.errstate(all="ignore"):
        departure = (traits["value"] - traits["expected"]) / (traits["upper"] - traits["lower"])
        sizes = np.log1p([traits["peak_score"], abs(departure), traits["length_micros"] / MINUTE])
    features: NDArray[np.float64] = np.column_stack([*sizes, np.sign(departure), np.sin(angle), np.cos(angle)])
    return np.nan_to_num(features, posinf=10)
