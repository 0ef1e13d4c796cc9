"""Robust seasonal shapes: medians over past repetitions, so that one bad day leaves no echo.

A grid has a row for each repetition and a column for each bin, and NaN where there was no value.
"""

import math
from typing import NamedTuple

import numpy as np

from offbeat.analysis.arrays import Flags, Floats, Integers
from offbeat.analysis.ranks import median_of_first
from offbeat.compiling import entry_point, step
from offbeat.detect.seasons import CYCLE, DAILY_SPLIT, locate

LATEST_REPETITIONS = 21
SMOOTHING_BINS = 7
DETAIL_ERRORS = 3.5  # A bin keeps its own median when that lies this many standard errors from its neighbours' mean.
_SHIFT_VALUES = 64


class Shape(NamedTuple):
    table: Floats  # One value per bin, for each of the season's parts.
    held_out: Floats  # For each value given, what the other repetitions predict.
    shift: float  # Where in their bins the latest values lie.
    alignment: float  # How well they agree on that, from 0 to 1.


def fit_shape(
    kind: int, period: int, bins: int, times: Integers, local: Integers, holiday: Flags, values: Floats
) -> Shape | None:
    """The shape of a season's latest repetitions; None if one of its parts has no value.

    >>> times, values = np.arange(6), np.array([1.0, 5, 2, 5, 90, 5])
    >>> shape = fit_shape(CYCLE, 2, 2, times, times, np.zeros(6, bool), values)
    >>> shape.table.tolist(), shape.held_out.tolist()
    ([2.0, 5.0], [46.0, 5.0, 45.5, 5.0, 1.5, 5.0])
    """
    tables, held_out = np.empty((2 if kind == DAILY_SPLIT else 1, bins)), np.empty(len(values))
    cells = np.empty((3, len(values)), np.int64)
    grids, work = np.empty((3, LATEST_REPETITIONS + 1, bins)), np.empty((4, LATEST_REPETITIONS * bins + SMOOTHING_BINS))
    shift, alignment = _fit_shape(kind, period, times, local, holiday, values, cells, grids, work, tables, held_out)
    return None if math.isnan(shift) else Shape(tables.ravel(), held_out, shift, alignment)


def warm_up() -> None:
    zero = np.zeros(1, np.int64)
    fit_shape(CYCLE, 1, 1, zero, zero, np.zeros(1, np.bool_), np.zeros(1))


@entry_point
def _fit_shape(
    kind: int,
    period: int,
    times: Integers,
    local: Integers,
    holiday: Flags,
    values: Floats,
    cells: Integers,
    grids: Floats,
    work: Floats,
    tables: Floats,
    held_out: Floats,
) -> tuple[float, float]:
    rows, columns, parts, size = cells[0], cells[1], cells[2], tables.shape[1]
    positions = held_out  # Until that is known.
    for i in range(len(times)):
        rows[i], phase, parts[i] = locate(kind, period, times[i], local[i], holiday[i])
        positions[i] = phase * size
    shift, alignment = _usual_shift(positions)
    for i in range(len(times)):
        column = int(np.rint(positions[i] - shift))
        columns[i] = column if 0 <= column < size else column % size
    for part in range(len(tables)):
        used = _fill_grid(cells, part, values, grids[0], grids[1])
        if not used:
            return math.nan, math.nan
        others = grids[2]
        _fit_grid(grids[0][:used], grids[1], others, work, tables[part])
        for i in range(len(times)):
            if parts[i] == part:
                held_out[i] = others[min(rows[i], used), columns[i]]
    return shift, alignment


@step
def _usual_shift(positions: Floats) -> tuple[float, float]:
    """A mean round the circle, and its length."""
    count, across, up = min(len(positions), _SHIFT_VALUES), 0.0, 0.0
    for i in range(len(positions) - count, len(positions)):
        across += math.cos(math.tau * positions[i])
        up += math.sin(math.tau * positions[i])
    alignment = math.sqrt(across * across + up * up) / count
    return np.rint(math.atan2(up, across) / math.tau * 1e6) / 1e6 % 1 if alignment > 0.5 else 0.5, alignment


@step
def _fill_grid(cells: Integers, part: int, values: Floats, grid: Floats, counts: Floats) -> int:
    """Turns the part's repetitions into rows, the latest first, and says how many of them the grid holds."""
    row, repetition, size = -1, 0, grid.shape[1]
    for i in range(len(values) - 1, -1, -1):
        if cells[2, i] != part:
            continue
        if row < 0 or cells[0, i] != repetition:
            row, repetition = min(row + 1, LATEST_REPETITIONS), cells[0, i]
            for column in range(size):
                grid[row, column] = counts[row, column] = 0.0
        cells[0, i] = row
        grid[row, cells[1, i]] += values[i]
        counts[row, cells[1, i]] += 1
    used = min(row + 1, LATEST_REPETITIONS)
    for row in range(used):
        for column in range(size):
            grid[row, column] /= counts[row, column]
    return used


@step
def _fit_grid(grid: Floats, ranked: Floats, others: Floats, work: Floats, table: Floats) -> None:
    """`others` gets, for each cell, the median of the rest of its column, and one more row for older repetitions."""
    (rows, size), known = grid.shape, work[0]
    _rank_columns(grid, ranked, known, table)
    if size >= SMOOTHING_BINS:
        _centre_rows(grid, table, work[1], work[2])
        _rank_columns(grid, ranked, known, table)
    for column in range(size):
        count = int(known[column])
        others[rows, column] = table[column] if count else 0.0
        for row in range(rows):
            total = 0.0
            if count > 1:
                for rank in (count // 2 - 1, (count - 1) // 2):
                    total += ranked[rank + (not grid[row, column] > ranked[rank, column]), column]
            others[row, column] = total / 2
    _bridge_gaps(table, known)
    if size >= 8 * SMOOTHING_BINS:
        _drop_chance_detail(grid, others, work[1], work[2], work[3], table)


@step
def _bridge_gaps(table: Floats, known: Floats) -> None:
    """Bins that never had a value lie on a straight line between those that did."""
    size, before = len(table), -1
    for after in range(2 * size):
        if known[after % size]:
            if before >= 0:
                rise = (table[after % size] - table[before % size]) / (after - before)
                for between in range(before + 1, after):
                    table[between % size] = table[before % size] + rise * (between - before)
            if after >= size:
                return
            before = after


@step
def _rank_columns(grid: Floats, ranked: Floats, known: Floats, medians: Floats) -> None:
    """Sorts all columns at once by a fixed pattern of exchanges, which the processor does several at a time."""
    size = len(medians)
    for column in range(size):
        known[column] = 0
    for row in range(len(grid)):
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
        count = int(known[column])
        medians[column] = (ranked[(count - 1) // 2, column] + ranked[count // 2, column]) / 2 if count else math.nan


@step
def _centre_rows(grid: Floats, medians: Floats, pile: Floats, levels: Floats) -> None:
    """Each repetition is centred on its own level, or the one with the middle level would supply every bin."""
    rows, size = len(grid), len(medians)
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


@step
def _drop_chance_detail(
    grid: Floats, others: Floats, pile: Floats, smooth: Floats, detail: Floats, table: Floats
) -> None:
    """A bin's standard error follows from how much the repetitions' own details differ from the table's."""
    rows, size, count = len(grid), len(table), 0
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
