"""A OneClassSVM on standardised values (Schölkopf and others, 2001).

Its kernel is so wide that what it accepts is one interval, and the ends of that interval are the band.
"""

import numpy as np
from scipy.optimize import brentq
from sklearn.svm import OneClassSVM

from offbeat.analysis.arrays import Floats
from offbeat.detect.classics.method import Fitting, Method, Verdicts, windows_of

_GAMMA = 0.01
_NU = 0.01
_MOST_POINTS = 2000
_BEYOND_THE_KERNEL = 100.0

_PARAMETERS = np.dtype([("middle", "f8"), ("lower", "f8"), ("upper", "f8")])


def _fit(values: Floats, parameters: np.void) -> str:
    points = windows_of(values, 1, _MOST_POINTS)
    svm = OneClassSVM(gamma=_GAMMA, nu=_NU, tol=1e-7).fit(points)

    def decision(value: float) -> float:
        return float(svm.dual_coef_[0] @ np.exp(-_GAMMA * (svm.support_vectors_[:, 0] - value) ** 2) - svm.offset_[0])

    middle = float(np.median(points))
    inside = max([middle, *np.linspace(points.min(), points.max(), 9)], key=decision)
    ends = [
        brentq(decision, inside, inside + side * _BEYOND_THE_KERNEL) if decision(inside) > 0 else inside
        for side in (-1, 1)
    ]
    # Support vectors lie on the boundary, and the solver's tolerance must not put a series' usual extremes outside it.
    parameters["lower"], parameters["upper"] = min(ends[0], middle) - 1e-3, max(ends[1], middle) + 1e-3
    parameters["middle"] = middle
    return f"OneClassSVM with {len(svm.support_)} support vectors"


def _judge(_: Floats, parameters: np.void) -> Verdicts:
    middle, lower, upper = parameters.item()
    return Verdicts(middle, middle - lower, upper - middle)


METHOD = Method(1, _judge, Fitting(_PARAMETERS, _fit))
