"""A series as trend, season and remainder: by moving averages, and by STL."""

from dataclasses import dataclass
from math import ceil

import numpy as np

from offbeat.analysis.arrays import Floats


@dataclass(frozen=True)
class Decomposition:
    """The parts add up to the series, or multiply to it."""

    trend: Floats
    seasonals: dict[int, Floats]  # By period.
    remainder: Floats
    multiplicative: bool

    @property
    def seasonal(self) -> Floats:
        combine = np.multiply if self.multiplicative else np.add
        return np.asarray(combine.reduce(list(self.seasonals.values())))

    @property
    def adjusted(self) -> Floats:
        """The series without its season."""
        return self.trend * self.remainder if self.multiplicative else self.trend + self.remainder

    def strength(self, part: Floats) -> float:
        """From 0 to 1: how far the trend or a season stands above the remainder (Wang, Smith and Hyndman, 2006)."""
        part, remainder = np.log([part, self.remainder]) if self.multiplicative else (part, self.remainder)
        together = np.var(part + remainder)
        return max(0.0, float(1 - np.var(remainder) / together)) if together else 0.0


def classical_decomposition(values: Floats, period: int, multiplicative: bool = False) -> Decomposition:
    from statsmodels.tsa.seasonal import seasonal_decompose

    kind = "multiplicative" if multiplicative else "additive"
    parts = seasonal_decompose(values, kind, period=period, extrapolate_trend="period")
    return Decomposition(parts.trend, {period: parts.seasonal}, parts.resid, multiplicative)


def stl_decomposition(values: Floats, periods: tuple[int, ...], multiplicative: bool = False) -> Decomposition:
    """STL for one period and MSTL for more. Each needs more than two whole cycles."""
    from statsmodels.tsa.seasonal import MSTL

    # Smoothing at every tenth of a window, as STL's authors advise, is many times faster and all but the same.
    jump = ceil(periods[0] / 10)
    # Each phase is smoothed by local means: local lines through a few cycles would follow the noise.
    options = {"trend_jump": jump, "low_pass_jump": jump, "inner_iter": 2, "seasonal_deg": 0}
    parts = MSTL(np.log(values) if multiplicative else values, periods=periods, stl_kwargs=options).fit()
    restore = np.exp if multiplicative else np.asarray
    seasonals = dict(zip(periods, restore(parts.seasonal).reshape(len(values), -1).T, strict=True))
    return Decomposition(restore(parts.trend), seasonals, restore(parts.resid), multiplicative)
