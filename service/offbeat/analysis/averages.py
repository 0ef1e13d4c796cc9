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
    trailing = trailing_average(values, window)
    if window % 2 == 0:
        trailing = np.append(np.nan, (trailing[1:] + trailing[:-1]) / 2)
    return np.append(trailing, np.full(window // 2, np.nan))[window // 2 :]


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
