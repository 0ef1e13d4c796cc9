"""Moving averages and the bands built on them. NaN stands where a window is not yet full."""

import numpy as np
import pandas as pd

from offbeat.analysis.arrays import Floats


def trailing_average(values: Floats, window: int) -> Floats:
    return pd.Series(values).rolling(window).mean().to_numpy()


def centred_average(values: Floats, window: int) -> Floats:
    """
    An even window is centred by giving half a weight to each end.

    >>> centred_average(np.array([0.0, 4, 0, 8]), 2).tolist()
    [nan, 2.0, 3.0, nan]
    """
    trailing, half = trailing_average(values, window), min(window // 2, len(values))
    if window % 2 == 0:
        trailing = pd.Series(trailing).rolling(2).mean().to_numpy()
    return np.append(trailing, np.full(half, np.nan))[half:]


def centred_trend(values: Floats, window: int) -> Floats:
    """
    The centred average, carried on in straight lines to both ends. It needs two windows of values.

    >>> centred_trend(np.array([1.0, 2, 3, 4]), 2).tolist()
    [1.0, 2.0, 3.0, 4.0]
    """
    half = window // 2
    middle = centred_average(values, window)[half : len(values) - half]
    span, steps = min(window, len(middle) - 1), np.arange(1, half + 1)
    before, after = (middle[0] - middle[span]) / span, (middle[-1] - middle[-1 - span]) / span
    return np.concatenate([middle[0] + before * steps[::-1], middle, middle[-1] + after * steps])


def cumulative_average(values: Floats) -> Floats:
    return pd.Series(values).expanding().mean().to_numpy()


def exponential_average(values: Floats, span: int) -> Floats:
    return pd.Series(values).ewm(span=span, adjust=False, ignore_na=True).mean().to_numpy()


def rolling_deviation(values: Floats, window: int) -> Floats:
    return pd.Series(values).rolling(window).std().to_numpy()


def bollinger_bands(values: Floats, window: int, deviations: float = 2.0) -> tuple[Floats, Floats]:
    middle, reach = trailing_average(values, window), deviations * rolling_deviation(values, window)
    return middle - reach, middle + reach


def rolling_z_score(values: Floats, window: int) -> Floats:
    """0 in a window that is flat."""
    deviation = rolling_deviation(values, window)
    return (values - trailing_average(values, window)) / np.where(deviation == 0, np.inf, deviation)
