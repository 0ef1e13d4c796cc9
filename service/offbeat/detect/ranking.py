"""Ranking incidents by how much they resemble those that people have called real."""

import numpy as np
from numpy.typing import NDArray

from offbeat.units import DAY, MINUTE

FEWEST_OF_EACH = 5

TRAITS = np.dtype(
    [(name, "f8") for name in ("peak_score", "value", "expected", "lower", "upper", "started_at", "length_micros")]
)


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
