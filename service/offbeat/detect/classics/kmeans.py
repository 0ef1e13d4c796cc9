"""k-means on sliding windows: a window is odd when it is far from every centre."""

import numpy as np
from sklearn.cluster import KMeans

from offbeat.analysis.arrays import Floats
from offbeat.detect.classics.method import (
    Fitting,
    Method,
    Verdicts,
    against_nearest,
    distance_limit,
    lengths,
    windows_of,
)

_WINDOW = 12
_MOST_CENTRES = 16
_WINDOWS_A_CENTRE = 24
_MOST_WINDOWS = 1000

_PARAMETERS = np.dtype([("centres", "f8", (_MOST_CENTRES, _WINDOW)), ("limit", "f8")])


def _fit(values: Floats, parameters: np.void) -> str:
    windows = windows_of(values, _WINDOW, _MOST_WINDOWS)
    count = min(len(windows) // _WINDOWS_A_CENTRE, _MOST_CENTRES)
    centres = KMeans(count, n_init=1, random_state=0).fit(windows).cluster_centers_
    parameters["centres"] = np.resize(centres, (_MOST_CENTRES, _WINDOW))  # Repeats fill the spare places.
    parameters["limit"] = distance_limit(_nearest(windows, parameters)[1])
    return f"k-means with {count} centres"


def _nearest(windows: Floats, parameters: np.void) -> tuple[Floats, Floats]:
    distances = lengths(windows[:, None] - parameters["centres"])
    return parameters["centres"][distances.argmin(axis=1)], distances.min(axis=1)


def _judge(windows: Floats, parameters: np.void) -> Verdicts:
    return against_nearest(windows, *_nearest(windows, parameters), float(parameters["limit"]))


METHOD = Method(_WINDOW, _judge, Fitting(_PARAMETERS, _fit))
