"""Samples and points as arrays of records, the form in which they pass between the store and the detector."""

import numpy as np
from numpy.typing import NDArray

from offbeat.store.binary import Records

RESULT_COLUMNS = ("expected", "lower", "upper", "score", "cma", "ema", "trend", "seasonal")

SAMPLE = np.dtype([("series_id", "<i8"), ("time", "<i8"), ("value", "<f8")])
POINT = np.dtype([*SAMPLE.descr, *((name, "<f8") for name in RESULT_COLUMNS), ("reason", "<i2")])


def with_results(samples: Records, results: Records) -> Records:
    points = np.empty(len(samples), POINT)
    for name in POINT.names or ():
        points[name] = (samples if name in (SAMPLE.names or ()) else results)[name]
    return points


def columns_of(samples: Records) -> tuple[NDArray[np.int64], NDArray[np.float64]]:
    """Times and values as the compiled code takes them. Any other layout would compile it again."""
    return np.array(samples["time"]), np.array(samples["value"])


def in_order(samples: Records) -> Records:
    """By series and time."""
    return samples.take(np.lexsort((samples["time"], samples["series_id"])))
