"""Candidates that regress the series, or its differences, on its latest and its seasonal lags."""

import numpy as np

from offbeat.analysis.arrays import Floats, Integers
from offbeat.compiling import compiled

_MOST_ROWS = 4000


def autoregression_paths(values: Floats, origins: Integers, leads: Integers, short: int, long: int) -> Floats:
    """Forecasts by candidate, origin and lead. Each origin has its own fit, on the rows before it."""
    cycle = max(short, 3)

    def around(cycles: int, *offsets: int) -> list[int]:
        return [count * cycle + offset for count in range(1, cycles + 1) for offset in offsets]

    long_lags = [long - 1, long, long + 1, 2 * long, 2 * long + 1] if long > 1 else []
    recipes = [
        ((), [1, 2, 3, cycle - 1, cycle + 2, *around(2, 0, 1), *long_lags]),
        ((short,), [1, 2, *around(7, -1, 0, 1)]),
        ((1,), [1, 2, 3, *around(7, -1, 0, 1)]),
        ((1, short), [1, 2, 3, *around(7, 0, 1)]),
    ]
    if long > 1:
        recipes.append(((long,), [1, 2, 3, *around(1, -1, 0, 1), *long_lags[1:]]))
    return np.array([_paths(values, differences, lags, origins, leads) for differences, lags in recipes])


def _paths(
    values: Floats, differences: tuple[int, ...], wanted: list[int], origins: Integers, leads: Integers
) -> Floats:
    centre = 0.0 if differences else values[: origins[0]].mean()
    stages = [values - centre]
    for lag in differences:
        stages.append(stages[-1][lag:] - stages[-1][:-lag])
    target = stages[-1]
    lags = np.array(sorted({lag for lag in wanted if lag < 0.55 * len(target)}))
    ends = origins - sum(differences)
    path = _recurse(target, lags, _fit(target, lags, ends), ends, int(leads[-1]))
    for lag, stage in zip(differences[::-1], stages[-2::-1], strict=True):
        _undo_difference(path, stage, origins - (len(values) - len(stage)), lag)
    return np.asarray(path[:, leads - 1] + centre)


def _fit(target: Floats, lags: Integers, ends: Integers) -> Floats:
    """Coefficients for each end, by ridge regression with Huber's weights."""
    first = max(min(int(lags[-1]), len(target) // 6), int(ends[0]) - _MOST_ROWS)
    # Fine series have more rows than a few coefficients need.
    steps = np.arange(first, len(target), 1 + (len(target) - first) // (2 * _MOST_ROWS))
    padded = np.concatenate([np.zeros(lags[-1]), target])
    rows = weighted = padded[steps[:, None] + (lags[-1] - np.append(lags, 0))]
    for _ in range(2):
        misses = np.abs(rows[:, -1] - rows[:, :-1] @ _solve((weighted.T @ weighted)[None], np.array([len(rows)]))[0])
        usual = misses.mean() + 1e-12
        weighted = rows * np.sqrt(usual / np.maximum(misses, usual))[:, None]
    counts = np.searchsorted(steps, ends)
    blocks = (weighted[start:stop] for start, stop in zip([0, *counts[:-1]], counts, strict=True))
    return _solve(np.cumsum([block.T @ block for block in blocks], axis=0), counts)


def _solve(products: Floats, row_counts: Integers) -> Floats:
    """`products` holds sums of products of the columns, the target last."""
    ridge = (products[:, -1, -1] + products[:, 0, 0]) / 4 / np.maximum(row_counts, 1) + 1e-12
    inputs = products[:, :-1, :-1] + ridge[:, None, None] * np.eye(products.shape[1] - 1)
    return np.asarray(np.linalg.solve(inputs, products[:, :-1, -1:])[:, :, 0])


@compiled
def _recurse(target: Floats, lags: Integers, coefficients: Floats, ends: Integers, horizon: int) -> Floats:
    path = np.zeros((len(ends), horizon))
    for row, end in enumerate(ends):
        for step in range(horizon):
            total = 0.0
            for i, lag in enumerate(lags):
                if step >= lag:
                    total += coefficients[row, i] * path[row, step - lag]
                elif end + step >= lag:
                    total += coefficients[row, i] * target[end + step - lag]
            path[row, step] = min(max(total, -1e100), 1e100)  # An unstable fit must lose, and not overflow.
    return path


@compiled
def _undo_difference(path: Floats, history: Floats, ends: Integers, lag: int) -> None:
    for row, end in enumerate(ends):
        for step in range(path.shape[1]):
            path[row, step] += path[row, step - lag] if step >= lag else history[max(end + step - lag, 0)]
