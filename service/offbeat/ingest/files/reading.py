"""The two ways to read a file: as a stream of pieces, or as whole series."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np

from offbeat.errors import OffbeatError
from offbeat.ingest.files.buckets import Buckets
from offbeat.ingest.files.names import FileNamer, file_stem
from offbeat.ingest.files.records import (
    FileOptions,
    NamedSeries,
    NoValuesError,
    Piece,
    SeriesKey,
    Tally,
    joined_columns,
)
from offbeat.ingest.files.samples import SampleReader
from offbeat.ingest.files.tables import open_table
from offbeat.units import SECOND, to_datetime


def stream_file(path: Path | str, options: FileOptions, tally: Tally | None = None) -> Iterator[Piece]:
    """Pieces in the file's order, in bounded memory. `-` is standard input. A `tally` follows progress and notes."""
    path, tally = Path(path), tally or Tally()
    with open_table(path, options) as table:
        reader = SampleReader(table, file_stem(path), options, tally)
        if reader.integer_index:
            raise OffbeatError(
                "its rows are counted, not dated: name a column with --time, or say --time-format s or %Y"
            )
        yield from _pieces(reader, options, tally)


def read_file(path: Path | str, options: FileOptions) -> list[NamedSeries]:
    """Every series of a file, in the order in which they first appear. There is at least one."""
    path, tally = Path(path), Tally()
    stem = file_stem(path)
    pieces: dict[SeriesKey, list[Piece]] = {}
    with open_table(path, options) as table:
        reader = SampleReader(table, stem, options, tally)
        for piece in _pieces(reader, options, tally):
            pieces.setdefault(piece.series_key, []).append(piece)
        joined = (_joined(parts, reader.integer_index, tally) for parts in pieces.values())
        series = [whole for whole in joined if len(whole.times)]
        if not series:
            raise NoValuesError("found no finite value")
    namer = FileNamer(stem)
    names = [namer.name(one.metric, one.labels) for one in series] if len(series) > 1 else [stem]
    notes = [tuple(tally.notes())] + [()] * (len(series) - 1)
    return [
        NamedSeries(name, one.metric, one.labels, one.times, one.values, one.marks, told, reader.integer_index)
        for name, one, told in zip(names, series, notes, strict=True)
    ]


def _pieces(reader: SampleReader, options: FileOptions, tally: Tally) -> Iterator[Piece]:
    pieces = Buckets(options).fill(reader.pieces(), tally) if options.step or options.aggregate else reader.pieces()
    first = next(pieces, None)
    if first is None:
        raise NoValuesError("found no row with both a time and a value")
    yield first
    yield from pieces


def _joined(parts: list[Piece], integer_index: bool, tally: Tally) -> Piece:
    """In order of time, without values that aren't finite, and with the last row of each repeated time."""
    times, values, marks = joined_columns(parts)
    kept = np.flatnonzero(np.isfinite(values))
    tally.count(Tally.NOT_FINITE, len(values) - len(kept))
    if (np.diff(times) <= 0).any():
        kept = kept[np.argsort(times[kept], kind="stable")]
        replaced = np.flatnonzero(np.diff(times[kept]) == 0)
        if len(replaced):
            first = times[kept[replaced[0]]]
            when = first // SECOND if integer_index else f"{to_datetime(first):%Y-%m-%d %H:%M:%S} UTC"
            advice = f"first: {when}; --by tells series apart, and --step with --aggregate combines rows"
            tally.count("Replaced {n} row{s} by a later one with the same time", len(replaced), advice)
            kept = np.delete(kept, replaced)
    return Piece(parts[0].metric, parts[0].labels, times[kept], values[kept], None if marks is None else marks[kept])
