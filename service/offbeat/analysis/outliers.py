"""Outliers in hindsight, by a OneClassSVM and by the ARIMA method of Chen and Liu (1993)."""

from typing import Literal, NamedTuple

import numpy as np
import pandas as pd
from scipy.ndimage import median_filter
from scipy.signal import correlate, lfilter
from sklearn.metrics.pairwise import rbf_kernel

from offbeat.analysis.arima import ArimaFit, fit_arima
from offbeat.analysis.arrays import Flags, Floats, Integers
from offbeat.analysis.averages import centred_trend
from offbeat.analysis.coarse import MOST_POINTS
from offbeat.analysis.svm import NU, fit_boundary

Kind = Literal["additive", "level shift", "temporary change"]

# How much of each kind's effect is left after a step. 0.7 is Chen and Liu's choice.
DECAY: dict[Kind, float] = {"additive": 0.0, "level shift": 1.0, "temporary change": 0.7}

_GAMMA = 0.2
_MOST_VECTORS = 250
_LEVEL_WINDOW = 11
MOST_ARIMA_OUTLIERS = 50


class Outlier(NamedTuple):
    position: int
    kind: Kind
    size: float
    t_statistic: float


def svm_outliers(values: Floats, observed: Flags, periods: tuple[int, ...]) -> Integers:
    """The positions of points far outside a boundary round (distance from the expected value, that value)."""
    period = max((period for period in periods if len(values) >= 4 * period), default=1)
    adjusted = values - robust_season(values, period)
    distances = (adjusted - _local_level(adjusted))[observed]
    expected = values[observed] - distances
    points = np.column_stack([distances / _relative_noise(distances, expected), expected])
    sample = points[np.random.default_rng(0).permutation(len(points))[:MOST_POINTS]]
    boundary = fit_boundary(sample, _GAMMA, _MOST_VECTORS)
    if boundary is None:
        return _departures_from_flat(distances, observed, np.ptp(values))
    scaled = (points - boundary.centre) / boundary.scale
    # An unusual level is a matter for the trend; it is here so that the boundary may vary with it.
    scaled[:, 1] = scaled[:, 1].clip(*np.quantile(scaled[:, 1], [0.05, 0.95]))

    def density(rows: Floats) -> Floats:
        parts = np.array_split(rows, 1 + len(rows) // 2000)
        return np.concatenate([rbf_kernel(part, boundary.vectors, _GAMMA) @ boundary.weights for part in parts])

    # The SVM puts a share NU of any data outside. An outlier lies further out than noise of this length reaches.
    edge = np.quantile(density(scaled[:: 1 + len(scaled) // MOST_POINTS]), NU)
    suspects = np.flatnonzero(np.abs(scaled[:, 0]) > 2)
    if not len(suspects):
        return suspects
    beyond = _critical_value(len(points)) - 1.5
    outside: Flags = density(scaled[suspects]) < edge * np.exp(-_GAMMA * beyond**2)
    return np.flatnonzero(observed)[suspects[outside]]


def chen_liu_outliers(values: Floats, fit: ArimaFit) -> list[Outlier]:
    """Find outliers in the residuals, fit again without their effects, and look again with the better model."""
    outliers = _locate(values, fit)
    for _ in range(2):
        refit = fit_arima(values - effects(outliers, len(values)), fit.order) if outliers else None
        if refit is None:
            break
        earlier, outliers = outliers, _locate(values, refit)
        if [outlier[:2] for outlier in outliers] == [outlier[:2] for outlier in earlier]:
            break
    return outliers


def effects(outliers: list[Outlier], length: int) -> Floats:
    total = np.zeros(length)
    for outlier in outliers:
        total[outlier.position :] += outlier.size * DECAY[outlier.kind] ** np.arange(length - outlier.position)
    return total


def _critical_value(count: int) -> float:
    """In standard deviations: a little over the largest of that many Gaussian values."""
    return max(3.5, float(np.sqrt(2 * np.log(count))) + 0.6)


def robust_season(values: Floats, period: int) -> Floats:
    """By medians, so that a spike leaves no echo in the other cycles."""
    detrended = pd.Series(values - centred_trend(values, period))
    return detrended.groupby(np.arange(len(values)) % period).transform("median").to_numpy()


def _local_level(values: Floats) -> Floats:
    """The median of each point's neighbours. With the point among them, a steady rise would leave no residual."""
    neighbours = np.arange(_LEVEL_WINDOW) != _LEVEL_WINDOW // 2
    slope = np.median(np.diff(values)) * np.arange(len(values))
    # Of an even number scipy takes the upper middle one, so the mirror image gives the lower.
    upper, lower = (median_filter(sign * (values - slope), footprint=neighbours, mode="mirror") for sign in (1, -1))
    return np.asarray((upper - lower) / 2 + slope)


def _relative_noise(distances: Floats, expected: Floats) -> Floats | float:
    """How the noise's size varies with the expected value: it grows for counts, and shrinks for their logs."""
    groups = np.array_split(np.argsort(expected), np.clip(len(expected) // 200, 1, 10))
    sizes = np.array([np.quantile(np.abs(distances[group]), 0.8) for group in groups])
    if not sizes.any():
        return 1.0
    relative = np.maximum(sizes / sizes.mean(), 0.3)
    return np.asarray(np.interp(expected, [np.median(expected[group]) for group in groups], relative))


def _departures_from_flat(distances: Floats, observed: Flags, whole_range: float) -> Integers:
    """Where nearly every point is alike, no boundary can be fitted, and none is needed."""
    usual = np.quantile(np.abs(distances), 0.9)
    return np.flatnonzero(observed)[np.abs(distances) > max(4 * usual, 0.25 * whole_range)]


def _locate(values: Floats, fit: ArimaFit) -> list[Outlier]:
    residuals = fit.residuals_of(values)
    residuals = residuals - np.median(residuals)  # An outlier drags the fitted mean, and with it every residual.
    start, count = len(values) - len(residuals), len(residuals)
    # Each kind leaves its own trace in the residuals: its shape, passed through the model's filter.
    traces = {kind: lfilter(*fit.whitening_filter(), decay ** np.arange(count)) for kind, decay in DECAY.items()}
    energies = {kind: np.cumsum(trace**2)[::-1] for kind, trace in traces.items()}
    critical, left = _critical_value(count), residuals.copy()
    found: list[tuple[int, Kind]] = []
    while len(found) < min(MOST_ARIMA_OUTLIERS, count // 5):
        sizes = {kind: correlate(left, trace)[count - 1 :] / energies[kind] for kind, trace in traces.items()}
        scores = np.abs([sizes[kind] * np.sqrt(energies[kind]) for kind in DECAY]) / _spread(left, residuals)
        scores[:, [position for position, _ in found]] = 0
        row, position = divmod(int(scores.argmax()), count)
        if scores[row, position] < critical:
            break
        kind = list(DECAY)[row if position < count - 1 else 0]  # At the last point, the kinds look the same.
        found.append((position, kind))
        left[position:] -= sizes[kind][position] * traces[kind][: count - position]
    jointly = _estimate_jointly(residuals, found, traces, critical)
    return sorted(outlier._replace(position=outlier.position + start) for outlier in jointly)


def _estimate_jointly(
    residuals: Floats, found: list[tuple[int, Kind]], traces: dict[Kind, Floats], critical: float
) -> list[Outlier]:
    """One outlier can make its neighbour look like another: drop the weakest until all stand."""
    while found:
        design = np.column_stack([np.pad(traces[kind], (at, 0))[: len(residuals)] for at, kind in found])
        # The residuals' own mean is fitted too, or an early level shift would stand in for it.
        design = design - design.mean(axis=0)
        inverse = np.linalg.pinv(design.T @ design)
        sizes = inverse @ design.T @ residuals
        scores = sizes / np.sqrt(inverse.diagonal()) / _spread(residuals - design @ sizes, residuals)
        weakest = int(np.abs(scores).argmin())
        if abs(scores[weakest]) >= critical:
            return [Outlier(*place, float(sizes[i]), float(scores[i])) for i, place in enumerate(found)]
        found = found[:weakest] + found[weakest + 1 :]
    return []


def _spread(left: Floats, residuals: Floats) -> float:
    """A standard deviation from the 80th percentile, which outliers barely move and rounded data doesn't zero."""
    return max(float(np.quantile(np.abs(left - np.median(left)), 0.8)) / 1.2816, 1e-6 * float(residuals.std()))
