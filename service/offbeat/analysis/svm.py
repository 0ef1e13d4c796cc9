"""A OneClassSVM, reduced to the few numbers that evaluate it."""

from typing import NamedTuple

import numpy as np
import sklearn
from numpy.typing import NDArray
from sklearn.svm import OneClassSVM

NU = 0.04
# Points further out than this many scales are past anomalies. As support vectors they would excuse their repeats.
OUTLIER_SCALES = 4.0


class Boundary(NamedTuple):
    """A point's density is the sum of weight × exp(−gamma × squared distance) over the vectors, once scaled."""

    centre: NDArray[np.float64]
    scale: NDArray[np.float64]
    vectors: NDArray[np.float64]
    weights: NDArray[np.float64]


def fit_boundary(points: NDArray[np.float64], gamma: float, max_vectors: int) -> Boundary | None:
    """Encloses the rows of `points`; None if a feature hardly ever varies."""
    ranked = np.sort(points, axis=0)
    edge = len(points) // 20
    centre, scale = ranked[len(points) // 2], (ranked[-edge - 1] - ranked[edge]) / 3.3  # One σ, if Gaussian.
    if not (scale > 1e-150).all():
        return None
    scaled = (points - centre) / scale
    usual = scaled[(np.abs(scaled) < OUTLIER_SCALES).all(axis=1)]
    with sklearn.config_context(assume_finite=True, skip_parameter_validation=True):
        svm = OneClassSVM(gamma=gamma, nu=NU).fit(usual)
    kept = np.argsort(-svm.dual_coef_[0], kind="stable")[:max_vectors]
    weights = svm.dual_coef_[0, kept]
    return Boundary(centre, scale, svm.support_vectors_[kept], weights / weights.sum())
