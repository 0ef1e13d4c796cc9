"""What the worker asks of any kind of source."""

import re
from abc import ABC, abstractmethod
from collections.abc import Iterable, Mapping
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from offbeat.errors import OffbeatError
from offbeat.ingest.grid import Grid, Times
from offbeat.settings.sources import Source
from offbeat.units import FAR_FUTURE, WEEK

MOST_ROWS = 500_000
_MOST_MESSAGE_CHARACTERS = 300

Floats = NDArray[np.float64]


class SourceError(OffbeatError):
    """A source could not be read. The message is stored and sent to channels, so it holds no secret."""


class TooMuchError(SourceError):
    """The answer was too large. A shorter stretch of time may do."""


class TimedOutError(SourceError):
    """A shorter stretch of time may do, once the source has had a rest."""


class Name(NamedTuple):
    metric: str
    labels: tuple[tuple[str, str], ...]

    @classmethod
    def of(cls, metric: str, labels: Mapping[str, str]) -> "Name":
        return cls(metric, tuple(sorted(labels.items())))


class Samples(NamedTuple):
    """Of one series, in order of time."""

    times: Times
    values: Floats


NO_SAMPLES = Samples(np.zeros(0, np.int64), np.zeros(0))


class Reader(ABC):
    """Times that go in are edges of `grid`. What comes out for a time never depends on the stretch asked for."""

    # Whether a sample that it no longer gives has been taken back, and is not merely out of reach.
    is_authoritative = True

    def __init__(self, source: Source, grid: Grid) -> None:
        self.source = source
        self.grid = grid
        self.warning: str | None = None

    @abstractmethod
    def read(self, start: int, end: int, first_times: Mapping[Name, int]) -> dict[Name, Samples]:
        """The samples from `start` to before `end`. `first_times` says since when each known series has existed."""

    @abstractmethod
    def describe(self, start: int, end: int) -> str:
        """What `read` sends."""

    def due(self, now: int) -> int:
        """The samples before this time can be read by now."""
        return self.grid.floor(now - self.source.delay)

    def ready(self) -> int:
        """The time through which the data is complete, by the source's own word."""
        return FAR_FUTURE

    def backfill(self, due: int) -> int:
        """How far back to begin."""
        return self.source.backfill or 4 * WEEK

    def touched(self, changed_after: int, start: int, end: int) -> list[tuple[int, int]]:
        """The stretches whose samples may have changed since some time, if the source can tell."""
        return []

    def times_ahead(self, now: int) -> list[int]:
        """The times of some of the rows that are dated in the future, and so are not read."""
        return []

    def advice(self, now: int) -> list[str]:
        """Sentences on what could make it slow or wrong."""
        return []

    def abort(self) -> None:  # noqa: B027 (Not every reader can be interrupted.)
        """From another thread, make the read that is under way fail."""


def without_secrets(message: str, secrets: Iterable[str | None]) -> str:
    """One short line.

    >>> without_secrets("no such token: t0k3n\\nDETAIL: more", ["t0k3n", None])
    'no such token: ***'
    """
    for secret in sorted(filter(None, secrets), key=len, reverse=True):
        # Masking a short one inside other words would garble the message, and so give the secret away.
        pattern = re.escape(secret) if len(secret) > 5 else rf"(?<!\w){re.escape(secret)}(?!\w)"
        message = re.sub(pattern, "***", message)
    line = message.strip().partition("\n")[0][:_MOST_MESSAGE_CHARACTERS]
    return "".join(letter if letter.isprintable() else " " for letter in line)
