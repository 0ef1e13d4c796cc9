"""Counts what a set of margins would catch and raise in vain, and searches for the best set by CMA-ES."""

import copy
from collections.abc import Callable
from typing import NamedTuple

import cma
import numba
import numpy as np
from generated import Labelled

from offbeat.detect.limits import MAX_LEEWAY, MIN_LOG_MARGIN
from offbeat.detect.margins import ORDINARY_DEVIATIONS, ORDINARY_LEEWAY, TERMS, Margins, weights_of

POPULATION = 40
STAY_NEAR = 0.01  # The cost of moving a number by 1, which keeps those that the data says little about in place.
SERIES_STRIDE = 10**9


class Example(NamedTuple):
    group: int
    series: Labelled
    peaks: np.ndarray


class Evidence:
    """The peaks of many series, end to end."""

    def __init__(self, examples: list[Example], groups: int) -> None:
        self.incidents, places, peaks = np.zeros(groups), [], []
        for number, (group, series, own) in enumerate(examples):
            window_of = np.full(len(series.times), -1)
            window_of[: series.judged_from] = -2
            for first, last in series.windows:
                window_of[max(first, series.judged_from) : last + 1] = self.incidents.sum()
                self.incidents[group] += 1
            samples = own["sample"]
            columns = samples + number * SERIES_STRIDE, own["quiet"], own["row"], window_of[samples]
            places.append(np.column_stack([*columns, np.full(len(own), group)]))
            peaks.append(np.column_stack([own["terms"], own["height"], own["deviations"]]))
        self.places, self.peaks = np.concatenate(places), np.concatenate(peaks)

    def near(self, margins: Margins, within: float) -> "Evidence":
        weights = weights_of(margins).astype(np.float32)[self.places[:, 2]]
        limits = np.einsum("ij,ij->i", self.peaks[:, :TERMS], weights[:, :TERMS]) + weights[:, TERMS]
        kept, fewer = self.peaks[:, TERMS] > limits - within, copy.copy(self)
        fewer.places, fewer.peaks = self.places[kept], self.peaks[kept]
        return fewer

    def tally(self, margins: Margins) -> np.ndarray:
        """For each group: incidents caught, false alerts, repeats, and incidents in all."""
        counts = _count(self.places, self.peaks, weights_of(margins).astype(np.float32), len(self.incidents))
        return np.column_stack([counts, self.incidents])


@numba.njit(fastmath=True)
def _log_margin(weights, row, peaks, i):
    total = weights[row, TERMS]
    for term in range(TERMS):
        total += weights[row, term] * peaks[i, term]
    return max(total, MIN_LOG_MARGIN)


@numba.njit
def _count(places, peaks, weights, groups):
    counts, last_anomaly, last_caught = np.zeros((groups, 3)), -SERIES_STRIDE, -1
    for i in range(len(places)):
        excess = peaks[i, TERMS] - _log_margin(weights, places[i, 2], peaks, i)
        if excess > 0 and peaks[i, TERMS + 1] < _log_margin(weights, ORDINARY_DEVIATIONS, peaks, i):
            excess -= min(_log_margin(weights, ORDINARY_LEEWAY, peaks, i), np.log(MAX_LEEWAY))
        if excess <= 0:
            continue
        sample, quiet, window, group = places[i, 0], places[i, 1], places[i, 3], places[i, 4]
        if sample - last_anomaly > quiet and window != -2:
            counts[group, 1 if window < 0 else 2 if window == last_caught else 0] += 1
            last_caught = window if window >= 0 else last_caught
        last_anomaly = sample
    return counts


def search(
    evidence: Evidence, start: Margins, merit: Callable[[np.ndarray], float], generations: int, spread: float
) -> Margins:
    first = np.array([number for group in start.values() for table in group.values() for number in table.values()])

    def margins_at(point: np.ndarray) -> Margins:
        numbers = iter(point.round(2).tolist())
        return {
            name: {part: {key: next(numbers) for key in table} for part, table in group.items()}
            for name, group in start.items()
        }

    options = {"popsize": POPULATION, "seed": 1, "verbose": -9, "CMA_diagonal": True}
    strategy = cma.CMAEvolutionStrategy(first, spread, options)
    plausible = evidence.near(start, 0.3 + 6 * spread)
    for generation in range(generations):
        if generation % 10 == 0:  # Peaks far under their limit are left out for a while.
            near = plausible.near(margins_at(strategy.mean), 0.1 + 3 * spread)
        points = strategy.ask()
        costs = [STAY_NEAR * np.sum((point - first) ** 2) - merit(near.tally(margins_at(point))) for point in points]
        strategy.tell(points, costs)
    return margins_at(strategy.mean)
