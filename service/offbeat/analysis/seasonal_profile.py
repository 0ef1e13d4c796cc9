"""Robust seasonal shapes: medians over past repetitions, so that one bad day leaves no echo."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]

SMOOTHING_BINS = 7
DETAIL_ERRORS = 3.5  # A bin keeps its own median when that lies this many standard errors from its neighbours' mean.


class Shape(NamedTuple):
    table: Floats  # One value per bin.
    held_out: Floats  # For each value given, what the other repetitions predict.


def fit_shape(cycles: NDArray[np.int64], bins: NDArray[np.int64], values: Floats, size: int, latest: int) -> Shape:
    """The shape of the `latest` repetitions. Each value has its repetition's number, which rises, and its bin."""
    rows = np.cumsum(np.append(False, cycles[1:] != cycles[:-1]))
    cells = rows * size + bins
    total = (int(rows[-1]) + 1) * size
    with np.errstate(invalid="ignore"):
        grid = (np.bincount(cells, values, total) / np.bincount(cells, minlength=total)).reshape(-1, size)
    recent = grid[-latest:]
    if size >= SMOOTHING_BINS:
        # Each repetition is centred on its own level, or the one with the middle level would supply every bin.
        levels = np.nan_to_num(median_of_known((recent - median_of_known(recent)).T))
        recent = recent - (levels - np.median(levels))[:, None]
    table, others = _medians_with_and_without(recent)
    held_out = np.vstack([np.broadcast_to(table, (len(grid) - len(recent), size)), others])
    if np.isnan(table).any():
        known = np.flatnonzero(~np.isnan(table))
        table = np.interp(np.arange(size), known, table[known], period=size)
    held_out = np.nan_to_num(held_out)
    if size >= 8 * SMOOTHING_BINS:
        detail = table - _smoothed(table)
        plain = np.abs(detail) <= DETAIL_ERRORS * _standard_error(recent, detail)
        table = np.where(plain, table - detail, table)
        held_out = np.where(plain, _smoothed(held_out), held_out)
    return Shape(table, held_out.ravel()[cells])


def median_of_known(grid: Floats) -> Floats:
    """Each column's median without its NaNs; many times faster than `np.nanmedian`."""
    ranked, known = np.sort(grid, axis=0), np.count_nonzero(~np.isnan(grid), axis=0)
    columns = np.arange(grid.shape[1])
    median: Floats = (ranked[(known - 1) // 2, columns] + ranked[known // 2, columns]) / 2
    return median


def _medians_with_and_without(grid: Floats) -> tuple[Floats, Floats]:
    """Each column's median, and for each cell the median of the rest of its column."""
    ranked = np.vstack([np.sort(grid, axis=0), np.full(grid.shape[1], np.nan)])
    known, columns = np.count_nonzero(~np.isnan(grid), axis=0), np.arange(grid.shape[1])

    def among_others(rank: NDArray[np.intp]) -> Floats:
        here, above = ranked[rank, columns], ranked[rank + 1, columns]
        return np.where(grid > here, here, above)

    median = (ranked[(known - 1) // 2, columns] + ranked[known // 2, columns]) / 2
    return median, (among_others((known - 2) // 2) + among_others((known - 1) // 2)) / 2


def _smoothed(shapes: Floats) -> Floats:
    reach, size = SMOOTHING_BINS // 2, shapes.shape[-1]
    wrapped = np.concatenate([shapes[..., -reach:], shapes, shapes[..., :reach]], axis=-1)
    total = wrapped[..., :size].copy()
    for shift in range(1, SMOOTHING_BINS):
        total += wrapped[..., shift : shift + size]
    return total / SMOOTHING_BINS


def _standard_error(grid: Floats, detail: Floats) -> float:
    """Of a bin's median, from how much the repetitions' own details differ from the table's."""
    scatter = np.abs(grid - _smoothed(grid) - detail)
    scatter = scatter[~np.isnan(scatter)]
    return float(1.9 * np.median(scatter) / np.sqrt(len(grid))) if len(scatter) else 0.0
