"""Robust seasonal shapes: medians over past repetitions, so that one bad day leaves no echo.

A grid has a row for each repetition and a column for each bin, and NaN where there was no value.
"""

import math
from typing import NamedTuple

import numpy as np

from offbeat.analysis.arrays import Floats, Integers
from offbeat.detect.compiled import entry_point, step
from offbeat.detect.ranks import median_of_first

LATEST_REPETITIONS = 21
SMOOTHING_BINS = 7
DETAIL_ERRORS = 3.5  # A bin keeps its own median when that lies this many standard errors from its neighbours' mean.


class Shape(NamedTuple):
    table: Floats  # One value per bin.
    held_out: Floats  # For each value given, what the other repetitions predict.


def fit_shape(cycles: Integers, bins: Integers, values: Floats, size: int) -> Shape:
    """The shape of the latest repetitions. Each value has its repetition's number, which rises, and its bin.

    >>> shape = fit_shape(np.array([0, 0, 1, 1, 2, 2]), np.array([0, 1] * 3), np.array([1.0, 5, 2, 5, 90, 5]), 2)
    >>> shape.table.tolist(), shape.held_out.tolist()
    ([2.0, 5.0], [46.0, 5.0, 45.5, 5.0, 1.5, 5.0])
    """
    rows = min(int(np.count_nonzero(cycles[1:] != cycles[:-1])) + 1, LATEST_REPETITIONS)
    grid, ranked, others = np.zeros((3, rows + 1, size))  # Their last rows serve for older repetitions.
    shape = Shape(np.empty(size), np.empty(len(values)))
    pile, spare, detail = np.empty((3, rows * size + SMOOTHING_BINS))
    known = np.empty(size, np.int64)
    _fit_shape(cycles, bins, values, grid, ranked, others, known, pile, spare, shape.table)
    if not known.all():
        filled = np.flatnonzero(known)
        shape.table[:] = np.interp(np.arange(size), filled, shape.table[filled], period=size)
    _hold_out(cycles, bins, grid, others, pile, spare, detail, *shape)
    return shape


@entry_point
def _fit_shape(
    cycles: Integers,
    bins: Integers,
    values: Floats,
    grid: Floats,
    ranked: Floats,
    others: Floats,
    known: Integers,
    pile: Floats,
    levels: Floats,
    table: Floats,
) -> None:
    rows, size = len(grid) - 1, len(table)
    _fill_grid(cycles, bins, values, grid, others)
    if size >= SMOOTHING_BINS:
        _rank_columns(grid, ranked, known, table)
        _centre_rows(grid, table, pile, levels)
    _rank_columns(grid, ranked, known, table)
    for row in range(rows):
        for column in range(size):
            count, value, total = known[column], grid[row, column], 0.0
            if count > 1:
                for rank in (count // 2 - 1, (count - 1) // 2):
                    total += ranked[rank + (not value > ranked[rank, column]), column]
            others[row, column] = total / 2
    for column in range(size):
        others[rows, column] = table[column] if known[column] else 0.0


@step
def _fill_grid(cycles: Integers, bins: Integers, values: Floats, grid: Floats, counts: Floats) -> None:
    rows, size = grid.shape
    row = rows - 2
    for i in range(len(values) - 1, -1, -1):
        grid[row, bins[i]] += values[i]
        counts[row, bins[i]] += 1
        row -= cycles[i] != cycles[i - 1]
        if row < 0:
            break
    for row in range(rows):
        for column in range(size):
            grid[row, column] /= counts[row, column]


@step
def _rank_columns(grid: Floats, ranked: Floats, known: Integers, medians: Floats) -> None:
    """Sorts all columns at once by a fixed pattern of exchanges, which the processor does several at a time."""
    size = len(known)
    for column in range(size):
        known[column] = 0
    for row in range(len(grid) - 1):
        for column in range(size):
            value = grid[row, column]
            known[column] += value == value
            ranked[row, column] = value if value == value else math.inf
        for below in range(row, 0, -1):
            lower, upper = ranked[below - 1], ranked[below]
            for column in range(size):
                one, other = lower[column], upper[column]
                lower[column], upper[column] = one if one < other else other, other if one < other else one
    for column in range(size):
        count = known[column]
        medians[column] = (ranked[(count - 1) // 2, column] + ranked[count // 2, column]) / 2


@step
def _centre_rows(grid: Floats, medians: Floats, pile: Floats, levels: Floats) -> None:
    """Each repetition is centred on its own level, or the one with the middle level would supply every bin."""
    rows, size = len(grid) - 1, len(medians)
    for row in range(rows):
        count = 0
        for column in range(size):
            pile[count] = offset = grid[row, column] - medians[column]
            count += offset == offset
        levels[row] = median_of_first(pile, count)
    for row in range(rows):
        pile[row] = levels[row]
    middle = median_of_first(pile, rows)
    for row in range(rows):
        shift = levels[row] - middle
        for column in range(size):
            grid[row, column] -= shift


@entry_point
def _hold_out(
    cycles: Integers,
    bins: Integers,
    grid: Floats,
    others: Floats,
    pile: Floats,
    smooth: Floats,
    detail: Floats,
    table: Floats,
    held_out: Floats,
) -> None:
    if len(table) >= 8 * SMOOTHING_BINS:
        _drop_chance_detail(grid, others, pile, smooth, detail, table)
    row = len(grid) - 2
    for i in range(len(cycles) - 1, -1, -1):
        held_out[i] = others[row, bins[i]]
        row -= row >= 0 and cycles[i] != cycles[i - 1]


@step
def _drop_chance_detail(
    grid: Floats, others: Floats, pile: Floats, smooth: Floats, detail: Floats, table: Floats
) -> None:
    """A bin's standard error follows from how much the repetitions' own details differ from the table's."""
    rows, size, count = len(grid) - 1, len(table), 0
    _smooth(table, smooth)
    for column in range(size):
        detail[column] = table[column] - smooth[column]
    for row in range(rows):
        _smooth(grid[row], smooth)
        for column in range(size):
            pile[count] = scatter = abs(grid[row, column] - smooth[column] - detail[column])
            count += scatter == scatter
    chance = DETAIL_ERRORS * (1.9 * median_of_first(pile, count) / math.sqrt(rows)) if count else 0.0
    for row in range(rows + 1):
        shape = others[row]
        _smooth(shape, smooth)
        for column in range(size):
            shape[column] = smooth[column] if abs(detail[column]) <= chance else shape[column]
    for column in range(size):
        if abs(detail[column]) <= chance:
            table[column] -= detail[column]


@step
def _smooth(shape: Floats, smooth: Floats) -> None:
    """A moving average round the cycle. `smooth` has room for the ends that wrap."""
    size, reach = len(shape), SMOOTHING_BINS // 2
    for column in range(size):
        smooth[reach + column] = shape[column]
    for column in range(reach):
        smooth[column], smooth[reach + size + column] = shape[size - reach + column], shape[column]
    for column in range(size):
        total = smooth[column]
        for shift in range(1, SMOOTHING_BINS):
            total += smooth[column + shift]
        smooth[column] = total / SMOOTHING_BINS
