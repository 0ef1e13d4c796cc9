"""The array types of the mathematics, and the guard that keeps library warnings from the user."""

import warnings
from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]
Integers = NDArray[np.int64]
Flags = NDArray[np.bool_]


@contextmanager
def quiet() -> Iterator[None]:
    # Recorded rather than ignored: statsmodels switches its own warnings back on when it is first imported.
    with warnings.catch_warnings(record=True), np.errstate(all="ignore"):
        warnings.simplefilter("ignore")
        yield


def is_whole(number: object) -> bool:
    return isinstance(number, int | np.integer)


def is_constant(values: Floats) -> bool:
    """True up to rounding error."""
    return bool(np.ptp(values) <= 1e-12 * np.abs(values).max())
