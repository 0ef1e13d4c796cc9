"""Counts what a set of margins would catch and raise in vain, and climbs to the best set.

Counts are averaged over a random shift of all limits. That makes them smooth, so that they have a gradient, and it
earns nothing for a margin that only just clears some alert.
"""

from collections.abc import Callable
from typing import NamedTuple

import numba
import numpy as np
from generated import Labelled

from offbeat.detect.limits import MIN_LOG_MARGIN
from offbeat.detect.margins import TERM_NAMES, Margins, rows_of

WIDEST_BLUR, COUNTING_BLUR = 0.2, 0.03  # The scale of the shift, in logarithms.
REACH_BLURS = 5  # A peak this far under its limit counts for nothing.
FLOOR_SHARPNESS = 3  # Floors are not tuned, and so need less blur.
SERIES_STRIDE = 10**9
OUTSIDE, UNJUDGED = -1, -2

Merit = Callable[[np.ndarray], float]


class Climb(NamedTuple):
    steps: int
    first_blur: float
    last_blur: float
    stay_near: float  # The cost of moving a weight by 1, which keeps those that the data says little about in place.


AFRESH, REFINING = Climb(200, WIDEST_BLUR, 0.06, 0.01), Climb(80, 0.08, 0.05, 0.05)


class Example(NamedTuple):
    group: int
    series: Labelled
    peaks: np.ndarray


def neutral(layout: Margins) -> Margins:
    """Where a search starts, so that it does not inherit what an earlier one has seen."""

    def guess(term: str, name: str) -> float:
        if term == "constant" and name.endswith("_record"):
            return 0.1
        if term == "constant":
            return {"flat_run": 1.6, "pattern": 0.5, "volatility": 0.4}.get(name, 1.0)
        return {"youth": 0.8, "spread": 0.5, "closeness": 0.5}.get(term, 0.0)

    return {term: {name: guess(term, name) for name in table} for term, table in layout.items()}


def numbers_of(margins: Margins) -> np.ndarray:
    return np.array([number for table in margins.values() for number in table.values()], np.float32)


class Evidence:
    """The peaks of many series, end to end."""

    def __init__(self, examples: list[Example], groups: int, layout: Margins) -> None:
        self.incidents, places = np.zeros(groups), []
        for number, (group, series, own) in enumerate(examples):
            window_of = np.full(len(series.times), OUTSIDE)
            window_of[: series.judged_from] = UNJUDGED
            for first, last in series.windows:
                window_of[max(first, series.judged_from) : last + 1] = self.incidents.sum()
                self.incidents[group] += 1
            columns = own["sample"] + number * SERIES_STRIDE, own["quiet"], window_of[own["sample"]]
            places.append(np.column_stack([*columns, np.full(len(own), group)]))
        peaks = np.concatenate([example.peaks for example in examples])
        self.places, self.heights = np.concatenate(places), peaks["height"].copy()
        self.over_floor = FLOOR_SHARPNESS * peaks["over_floor"]
        self.terms = np.column_stack(
            [
                peaks["terms"][:, TERM_NAMES.index(term)] * np.isin(peaks["row"], rows_of(name))
                for term, table in layout.items()
                for name in table
            ]
        )

    def tally(self, numbers: np.ndarray, blur: float = COUNTING_BLUR) -> np.ndarray:
        """For each group: incidents caught, false alerts, and incidents in all."""
        return self.tally_and_slope(numbers, blur, np.zeros((len(self.incidents), 2)))[0]

    def tally_and_slope(self, numbers: np.ndarray, blur: float, worth: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Also how the tally's worth changes with each number, given that of a catch and of a false alert."""
        margins = self.terms @ numbers
        over_limit = self.heights - np.maximum(margins, MIN_LOG_MARGIN)
        counts, slopes = _count(self.places, np.minimum(over_limit, self.over_floor), blur, worth)
        moved = np.flatnonzero((slopes != 0) & (over_limit < self.over_floor) & (margins > -WIDEST_BLUR))
        return np.column_stack([counts, self.incidents]), -slopes[moved] @ self.terms[moved]


@numba.njit
def _worst_of_each_sample(places, excess, least):
    worst, found = np.empty(len(excess), np.int64), 0
    for i in range(len(excess)):
        if excess[i] < least:
            continue
        if not found or places[worst[found - 1], 0] != places[i, 0]:
            worst[found], found = i, found + 1
        elif excess[i] > excess[worst[found - 1]]:
            worst[found - 1] = i
    return worst[:found]


@numba.njit
def _count(places, excess, blur, worth):
    """A sample opens an incident under those shifts that flag it, and none of the samples just before it."""
    counts, slopes = np.zeros(worth.shape), np.zeros(len(excess))
    worst = _worst_of_each_sample(places, excess, -REACH_BLURS * blur)
    chance = 1 / (1 + np.exp(-excess[worst] / blur))
    at = 0
    while at < len(worst):
        sample, quiet, window, group = places[worst[at]]
        before, top, end = -1, at, at + 1
        for earlier in range(at - 1, -1, -1):
            if sample - places[worst[earlier], 0] > quiet:
                break
            if before < 0 or chance[earlier] > chance[before]:
                before = earlier
        while window >= 0 and end < len(worst) and places[worst[end], 2] == window:  # One catch for a whole window.
            top, end = end if chance[end] > chance[top] else top, end + 1
        already = chance[before] if before >= 0 else 0.0
        if window != UNJUDGED and chance[top] > already:
            column = 1 if window == OUTSIDE else 0
            counts[group, column] += chance[top] - already
            slopes[worst[top]] += worth[group, column] * chance[top] * (1 - chance[top]) / blur
            slopes[worst[before]] -= worth[group, column] * already * (1 - already) / blur
        at = end
    return counts, slopes


def _worth(merit: Merit, tally: np.ndarray) -> np.ndarray:
    """What one more catch, and one more false alert, would add in each group."""
    worth, base = np.zeros((len(tally), 2)), merit(tally)
    for cell in np.ndindex(worth.shape):
        more = tally.copy()
        more[cell] += 1
        worth[cell] = merit(more) - base
    return worth


def search(evidence: Evidence, layout: Margins, merit: Merit, refine: bool) -> np.ndarray:
    """By Adam (Kingma and Ba, 2015), with less blur and shorter steps as it goes."""
    start = numbers_of(layout if refine else neutral(layout))
    steps, first_blur, last_blur, stay_near = REFINING if refine else AFRESH
    pull = np.array([0.1 if term == "constant" else 1.0 for term, table in layout.items() for _ in table])
    numbers, mean, power = start, 0.0, 0.0
    tally = evidence.tally(numbers, first_blur)
    for step in range(1, steps + 1):
        blur = np.interp(step, [0, steps * 2 / 3], [first_blur, last_blur])
        tally, slope = evidence.tally_and_slope(numbers, blur, _worth(merit, tally))
        slope -= 2 * stay_near * pull * (numbers - start)
        mean, power = 0.8 * mean + 0.2 * slope, 0.95 * power + 0.05 * slope**2
        direction = mean / (1 - 0.8**step) / (np.sqrt(power / (1 - 0.95**step)) + 2e-3)
        numbers = (numbers + 0.06 * (1 - 0.9 * step / steps) * direction).astype(np.float32)
    return numbers.round(2)
