"""What a classic detector is: a fit on past values, and a verdict on the last value of each window."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from offbeat.analysis.arrays import Floats

LONGEST_WINDOW = 64
SIGMAS = 3.0


class Verdicts(NamedTuple):
    """One for each window, or one for all. A sample is an anomaly outside the band, or with `oddness` beyond ±1."""

    expected: Floats | float
    below: Floats | float  # How far the band reaches from `expected`.
    above: Floats | float
    oddness: Floats | float = 0.0  # Of the window as a whole; negative if it is too low.


class Fitting(NamedTuple):
    parameters: np.dtype[np.void]
    # Takes at least LONGEST_WINDOW standardised values, fills in the parameters, and names the model.
    fit: Callable[[Floats, np.void], str]
    every_days: int = 1


class Method(NamedTuple):
    window: int  # In samples, the judged one included.
    # A row's verdict must not change by a bit with the rows beside it. That rules out BLAS: see `dense`.
    judge: Callable[[Floats, np.void], Verdicts]
    fitting: Fitting | None = None


def windows_of(values: Floats, size: int, most: int | None = None) -> Floats:
    """
    Every run of `size` values as a row, or `most` of them, evenly spread.

    >>> windows_of(np.arange(6.0), 2, most=3).tolist()
    [[0.0, 1.0], [2.0, 3.0], [4.0, 5.0]]
    """
    windows = sliding_window_view(values, size)
    if most and len(windows) > most:
        windows = windows[np.linspace(0, len(windows) - 1, most).astype(np.int64)]
    return windows.copy()


def dense(rows: Floats, layer: Floats) -> Floats:
    """
    `rows @ weights + bias`, where the bias is the layer's last row, summed in one order for any number of rows.

    >>> dense(np.array([[1.0, 2.0]]), np.array([[10.0], [100.0], [5.0]])).tolist()
    [[215.0]]
    """
    layer = layer.astype(np.float64)
    total = np.repeat(layer[-1, :, None], len(rows), axis=1)
    for column, weights in zip(np.ascontiguousarray(rows.T), layer[:-1], strict=True):
        total += weights[:, None] * column
    return np.ascontiguousarray(total.T)


def lengths(rows: Floats) -> Floats:
    return np.asarray(np.sqrt(np.square(rows).sum(axis=-1)))


def against_nearest(windows: Floats, nearest: Floats, distances: Floats, limit: float) -> Verdicts:
    """For a method that finds the nearest normal window. A window departs the way that its largest difference does."""
    differences = windows - nearest
    sides = differences.max(axis=1) + differences.min(axis=1)
    return Verdicts(nearest[:, -1], limit, limit, np.copysign(distances / limit, sides))


def error_limit(errors: Floats) -> float:
    """For errors with a sign: three times their root mean square."""
    return SIGMAS * float(np.sqrt(np.square(errors).mean()))


def distance_limit(distances: Floats) -> float:
    """Their mean and three standard deviations. Above zero, since a model may fit a square wave exactly."""
    return max(float(distances.mean() + SIGMAS * distances.std()), 1e-5)
