"""How a series relates to its own past, and to another series."""

from dataclasses import dataclass

import numpy as np
from scipy.signal import correlate
from scipy.stats import norm
from statsmodels.tsa.stattools import acf, levinson_durbin

from offbeat.analysis.arrays import Floats, Integers, is_constant
from offbeat.analysis.stationarity import check_stationarity
from offbeat.errors import OffbeatError

_USUAL_LAGS = 40
_MOST_LAGS = 400


@dataclass(frozen=True)
class Autocorrelation:
    """From lag 1. A value outside plus or minus its band is significant at 5%."""

    acf: Floats
    acf_band: Floats  # By Bartlett's formula, so it widens with the lag.
    pacf: Floats
    pacf_band: float


@dataclass(frozen=True)
class CrossCorrelation:
    """At a positive lag, the other series comes first."""

    lags: Integers
    correlations: Floats
    band: float  # What the best of this many lags reaches by chance one time in twenty.
    differenced: bool
    best_lag: int
    best_correlation: float


def autocorrelation(values: Floats, period: int) -> Autocorrelation:
    lags = min(max(_USUAL_LAGS, 2 * period + 1), _MOST_LAGS, len(values) // 2 - 1)
    found = acf(values / values.std(), nlags=lags, alpha=0.05, fft=True, result_object=True)
    partial = levinson_durbin(found.acf, nlags=lags, isacov=True)[2]
    band = found.confint[1:, 1] - found.acf[1:]
    return Autocorrelation(found.acf[1:], band, partial[1:], float(band[0]))


def cross_correlation(values: Floats, other: Floats, period: int = 1) -> CrossCorrelation:
    """Of two series on the same steps. Any two trends correlate, so those that wander are differenced first."""
    if len(values) < 12:
        raise OffbeatError(f"the two series share {len(values)} steps, and 12 are needed")
    tests = [check_stationarity(series[:: 1 + len(series) // 5000], "quick") for series in (values, other)]
    differenced = not all(test and test.stationary for test in tests)
    one, two = (np.diff(series) if differenced else series for series in (values, other))
    if is_constant(one) or is_constant(two):
        raise OffbeatError("one of the two series is constant or a straight line")
    one, two = ((series - series.mean()) / series.std() for series in (one, two))
    reach = min(max(_USUAL_LAGS, period, len(one) // 50), len(one) // 4)
    lags = np.arange(-reach, reach + 1)
    correlations = correlate(one, two, method="fft")[len(one) - 1 + lags] / len(one)
    best = int(np.abs(correlations).argmax())
    band = float(norm.isf(0.025 / len(lags)) / np.sqrt(len(one)))
    return CrossCorrelation(lags, correlations, band, differenced, int(lags[best]), float(correlations[best]))
