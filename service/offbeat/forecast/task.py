"""What every model is asked, and what it answers."""

from dataclasses import dataclass, field
from typing import Literal

from offbeat.analysis.arrays import Flags, Floats
from offbeat.errors import OffbeatError

NORMAL_95 = 1.959964


@dataclass(frozen=True)
class Settings:
    model: str = "auto"
    log: bool = False
    period: int | None = None  # In steps. None: find it. 1: no season.
    order: tuple[int, ...] | None = None  # ARIMA's p, d, q, and perhaps P, D, Q. None: search.
    criterion: Literal["aic", "aicc", "bic"] = "aicc"


@dataclass(frozen=True)
class Task:
    values: Floats  # Evenly spaced, with gaps filled.
    observed: Flags  # False where a gap was filled.
    horizon: int
    periods: tuple[int, ...]  # At most two, the longer a multiple of the shorter.
    period: int  # The one for a model that takes a single season; 1 if there is none.
    exog: Floats  # A column a regressor, a row for each step of history and horizon.
    exog_names: tuple[str, ...]
    settings: Settings

    @property
    def recent_points(self) -> int:
        """How much of a long history a costly model is fitted to."""
        return max(5000, 3 * self.period)

    def require_points(self, count: int) -> None:
        if self.observed.sum() < count:
            raise OffbeatError(f"{self.settings.model} needs {count} points, and has {self.observed.sum()}")


@dataclass(frozen=True)
class Forecast:
    """The bounds are those of a 95% interval."""

    expected: Floats
    lower: Floats
    upper: Floats
    description: str
    coefficients: dict[str, float] = field(default_factory=dict)


def symmetric(
    expected: Floats, reach: Floats, description: str, coefficients: dict[str, float] | None = None
) -> Forecast:
    return Forecast(expected, expected - reach, expected + reach, description, coefficients or {})


def season_words(*periods: int) -> str:
    """
    >>> season_words(1), season_words(12), season_words(24, 168)
    ('no season', 'a season of 12 steps', 'seasons of 24 and 168 steps')
    """
    lengths = [str(period) for period in periods if period > 1]
    if not lengths:
        return "no season"
    return f"{'a season' if len(lengths) == 1 else 'seasons'} of {' and '.join(lengths)} steps"
