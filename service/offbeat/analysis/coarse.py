"""A long series cut down to what the costly tests can take, keeping its season where that is possible."""

from dataclasses import dataclass
from math import ceil

import numpy as np

from offbeat.analysis.arrays import Floats, Integers

MOST_POINTS = 5000
_FEWEST_POINTS_A_CYCLE = 4


@dataclass(frozen=True)
class Coarse:
    """Blocks of steps. A block's length need not be whole: a whole number of them has to make a season."""

    block: float
    edges: Floats
    periods: tuple[int, ...]  # In blocks. A season shorter than a few blocks is averaged away.

    @classmethod
    def of(cls, length: int, periods: tuple[int, ...]) -> "Coarse":
        least = length / MOST_POINTS
        kept = periods if least <= 1 else tuple(p for p in periods if p >= _FEWEST_POINTS_A_CYCLE * least)
        if least <= 1:
            block = 1.0
        elif kept:
            fitting = range(int(kept[0] / least), 0, -1)
            whole = next(count for count in fitting if kept[0] % count == 0)
            block = kept[0] / (whole if 2 * whole > fitting[0] else fitting[0])
        else:
            unit = max(periods, default=1)
            block = ceil(least / unit) * unit if unit <= least else ceil(least)
        edges = length - block * np.arange(int(length / block), -1, -1.0)
        return cls(block, edges, tuple(round(period / block) for period in kept))

    @property
    def period(self) -> int:
        return max(self.periods, default=1)

    @property
    def positions(self) -> Integers:
        """The step in the middle of each block."""
        return (self.edges[:-1] + self.block / 2).astype(np.int64)

    def means(self, values: Floats) -> Floats:
        if self.block == 1:
            return values
        return np.add.reduceat(values, self._starts[:-1]) / np.diff(self._starts)

    @property
    def _starts(self) -> Integers:
        return self.edges.round().astype(np.int64)
