"""What goes into the reader and what comes out of it."""

from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from typing import ClassVar, Literal

import numpy as np
import polars as pl
from numpy.typing import NDArray

from offbeat.errors import OffbeatError
from offbeat.text import printable
from offbeat.units import SECOND

# The column that numbers a table's rows as its author sees them. No column of the user's is given such a name.
ROW = "#row"
BATCH_ROWS = 200_000

SeriesKey = tuple[str, frozenset[tuple[str, str]]]


class NoValuesError(OffbeatError):
    """The file can be read, but none of its rows has a value."""


@dataclass(frozen=True)
class FileOptions:
    """What a file doesn't say about itself. Columns are named as in its header, in any case."""

    metric: str | None = None
    time: tuple[str, ...] = ()  # Several when a time is spread over columns, such as year and month.
    value: tuple[str, ...] = ()
    by: tuple[str, ...] | None = None  # None finds the columns that tell series apart; () says that there are none.
    step: str | None = None  # A duration, or months such as "3mo".
    aggregate: str | None = None
    timezone: str = "UTC"
    time_format: str | None = None
    date_order: Literal["day-first", "month-first"] | None = None
    decimal: Literal["point", "comma"] | None = None
    encoding: str = "utf-8-sig"
    sheet: str | None = None


@dataclass(frozen=True)
class Piece:
    """Some samples of one series, in the file's order. Values written as NaN or infinity are among them."""

    metric: str
    labels: dict[str, str]
    times: NDArray[np.int64]
    values: NDArray[np.float64]
    marks: NDArray[np.uint8] | None = None

    @property
    def series_key(self) -> SeriesKey:
        return self.metric, frozenset(self.labels.items())


def gathered(pieces: Iterable[Piece]) -> Iterator[list[Piece]]:
    """A file of many series comes in many small pieces, which are dear to handle one by one."""
    batch: list[Piece] = []
    rows = 0
    for piece in pieces:
        batch.append(piece)
        rows += len(piece.times)
        if rows >= BATCH_ROWS:
            yield batch
            batch, rows = [], 0
    if batch:
        yield batch


def joined_columns(pieces: list[Piece]) -> tuple[NDArray[np.int64], NDArray[np.float64], NDArray[np.uint8] | None]:
    """The times, values and marks of pieces from one file, end to end."""
    marks = [piece.marks for piece in pieces if piece.marks is not None]
    times, values = [piece.times for piece in pieces], [piece.values for piece in pieces]
    return np.concatenate(times), np.concatenate(values), np.concatenate(marks) if marks else None


@dataclass(frozen=True)
class NamedSeries:
    """A whole series: times strictly rising, values finite."""

    name: str  # Safe as a file name, and distinct among the series of one input.
    metric: str
    labels: dict[str, str]
    times: NDArray[np.int64]
    values: NDArray[np.float64]
    marks: NDArray[np.uint8] | None = None  # 1 where the `label` column calls the sample an anomaly.
    notes: tuple[str, ...] = ()  # What holds for a whole file is told with its first series.
    integer_index: bool = False  # The file counted (0, 1, 2 or years) and gave no times. Each count is one second.

    def written_times(self, times: NDArray[np.int64]) -> pl.Series:
        """Times on this series' axis as an output file gives them: ISO 8601 in UTC, or the plain index."""
        if self.integer_index:
            return pl.Series("timestamp", times // SECOND)
        fraction = "%.6f" if (times % SECOND).any() else ""
        return pl.Series("timestamp", times).cast(pl.Datetime("us")).dt.to_string(f"%FT%T{fraction}Z")


@dataclass
class Tally:
    """How far reading has come, and what it has left out so far."""

    NOT_FINITE: ClassVar[str] = "Skipped {n} NaN or infinite value{s}"

    share_read: float = 0.0
    _counts: Counter[str] = field(default_factory=Counter)
    _examples: dict[str, str] = field(default_factory=dict)

    def say(self, sentence: str) -> None:
        self._examples.setdefault(sentence, "")

    def count(self, sentence: str, number: int, example: str = "") -> None:
        """Adds to a sentence in which `{n}` stands for the number and `{s}` for a plural's ending."""
        if number:
            self._counts[sentence] += number
            self._examples.setdefault(sentence, f" ({example})" if example else "")

    def notes(self) -> list[str]:
        """
        >>> tally = Tally()
        >>> tally.count("Skipped {n} empty cell{s}", 2, "first in row 7")
        >>> tally.notes()
        ['Skipped 2 empty cells (first in row 7).']
        """
        return [printable(f"{self._filled(sentence)}{example}.") for sentence, example in self._examples.items()]

    def _filled(self, sentence: str) -> str:
        number = self._counts[sentence]
        return sentence.format(n=f"{number:,}", s="s" * (number != 1)) if number else sentence
