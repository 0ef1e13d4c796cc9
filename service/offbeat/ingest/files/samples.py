"""Turns a table's rows into pieces of series, and keeps count of what it leaves out."""

from collections.abc import Iterator
from itertools import chain

import numpy as np
import polars as pl
from numpy.typing import NDArray

from offbeat.errors import OffbeatError
from offbeat.ingest.files.cells import quoted, tidied
from offbeat.ingest.files.columns import Columns
from offbeat.ingest.files.identities import Identities
from offbeat.ingest.files.numbers import NumberReader
from offbeat.ingest.files.records import ROW, FileOptions, Piece, Tally
from offbeat.ingest.files.tables import Table
from offbeat.ingest.files.times import INDEX, TimeReader
from offbeat.ingest.files.zones import WallClock

# Parsed columns sit beside the user's, under names that `column_name` never gives.
_TIME, _MARK, _PLACE = "#time", "#mark", "#place"
# A few bad cells are slips, and are skipped. More than this share means that the column is misunderstood.
_MOST_UNREADABLE = 0.2


class SampleReader:
    def __init__(self, table: Table, stem: str, options: FileOptions, tally: Tally) -> None:
        self._tally = tally
        chunks = table.chunks(tally)
        first = next(chunks, None)
        if first is None or first.is_empty():
            raise OffbeatError("found no rows below the header")
        self._chunks = chain([first], chunks)
        self._schema = first.schema
        columns = Columns(first, options)
        self._time_columns = columns.time
        self._rows_seen = 0
        self._first_row: int = first[ROW][0]
        self._clock = WallClock(options.timezone, tally)
        self._times = TimeReader(
            self._time_cells(first), options, lambda: (self._time_cells(self._whole(c)) for c in table.chunks())
        )
        self._layout = columns.layout(lambda: self._times.read(self._time_cells(first))["time"], tally)
        self._numbers = NumberReader(
            options.decimal, table.separator, lambda: (self._value_cells(self._whole(c)) for c in table.chunks())
        )
        self._identities = Identities(self._layout, stem, options.metric, tally)
        self.integer_index = self._times.format == INDEX

    def pieces(self) -> Iterator[Piece]:
        layout = self._layout
        for chunk in self._chunks:
            self._rows_seen += chunk.height
            rows = self._timed(self._whole(chunk))
            for name in layout.empty:
                if rows[name].count() and tidied(rows[name]).count():
                    self._tally.say(f"Did not use the column {name}, which is empty at first; see --value and --by")
            cells = [rows[name] for name in layout.values]
            for column, values in zip(cells, self._numbers.read(cells), strict=True):
                self._report_missing(rows[ROW], column, values)
                rows = rows.with_columns(values.alias(column.name))
            if layout.marks:
                [marks] = self._numbers.read([rows[layout.marks]])
                rows = rows.with_columns((marks.fill_nan(None).fill_null(0) != 0).cast(pl.UInt8).alias(_MARK))
            for name in layout.values or [""]:
                yield from self._pieces_of(rows.drop_nulls(name) if name and rows[name].has_nulls() else rows, name)

    def _whole(self, chunk: pl.DataFrame) -> pl.DataFrame:
        """With the first chunk's columns: JSON objects need not all have the same keys."""
        for name in set(chunk.columns) - set(self._schema):
            self._tally.say(f"Did not use the key {name}, which the first rows lack")
        missing = [pl.lit(None, dtype).alias(name) for name, dtype in self._schema.items() if name not in chunk]
        return chunk.with_columns(missing) if missing else chunk

    def _time_cells(self, chunk: pl.DataFrame) -> pl.Series:
        names = self._time_columns
        if not names:
            return chunk[ROW].cast(pl.Int64) - self._first_row
        if len(names) == 1:
            return chunk[names[0]]
        return chunk.select(pl.concat_str([_time_part(name, names) for name in names], separator="")).to_series()

    def _value_cells(self, chunk: pl.DataFrame) -> pl.Series:
        return pl.concat([chunk[name].cast(pl.String) for name in self._layout.values or [ROW]])

    def _timed(self, chunk: pl.DataFrame) -> pl.DataFrame:
        """The rows that have a time, with it."""
        cells = self._time_cells(chunk)
        times = self._times.read(cells)
        if times["time"].has_nulls():
            lacking = times["time"].is_null()
            self._report_untimed(chunk.filter(lacking), tidied(cells.filter(lacking)))
            chunk, times = chunk.filter(~lacking), times.filter(~lacking)
        keys = {f"key {name}": chunk[name] for name in self._layout.keys}
        utc = self._clock.to_utc(times.hstack([chunk[ROW], *(key.alias(name) for name, key in keys.items())]), [*keys])
        return chunk.hstack([utc.alias(_TIME)])

    def _report_untimed(self, rows: pl.DataFrame, cells: pl.Series) -> None:
        """Empty rows pass in silence. Totals, units and footers have no digit where the time should be."""
        garbled = cells.str.contains(r"\d").fill_null(False)
        advice = "name the column with --time, or its form with --time-format"
        self._report_unreadable(rows[ROW].filter(garbled), cells.filter(garbled), "time", advice)
        filled = pl.DataFrame([tidied(column).is_not_null() for column in rows.drop(ROW)]).max_horizontal()
        others = rows[ROW].filter(filled & ~garbled)
        if len(others) == self._rows_seen and not cells.is_null().all():
            raise OffbeatError(f"row {others[0]}: {quoted(cells.drop_nulls()[0])} is not a time; {advice}")
        if len(others):
            self._tally.count("Skipped {n} row{s} without a time", len(others), f"first: row {others[0]}")

    def _report_missing(self, numbers: pl.Series, cells: pl.Series, values: pl.Series) -> None:
        if not values.has_nulls():
            return
        numbers, cells = numbers.filter(values.is_null()), tidied(cells.filter(values.is_null()))
        if len(empty := numbers.filter(cells.is_null())):
            self._tally.count("Skipped {n} empty cell{s}", len(empty), f"first: row {empty[0]}")
        advice = "name the column with --value, or its decimal mark with --decimal"
        self._report_unreadable(numbers.filter(cells.is_not_null()), cells.drop_nulls(), "number", advice)

    def _report_unreadable(self, numbers: pl.Series, cells: pl.Series, what: str, advice: str) -> None:
        if cells.is_empty():
            return
        if len(cells) == self._rows_seen or len(cells) > max(1, _MOST_UNREADABLE * self._rows_seen):
            raise OffbeatError(f"row {numbers[0]}: {quoted(cells[0])} is not a {what}; {advice}")
        example = f"first: {quoted(cells[0])} in row {numbers[0]}"
        self._tally.count(f"Skipped {{n}} unreadable {what}{{s}}", len(cells), example)

    def _pieces_of(self, rows: pl.DataFrame, column: str) -> Iterator[Piece]:
        """Without a `column`, each row counts as 1."""
        times = rows[_TIME].to_numpy()
        values = rows[column].to_numpy() if column else np.ones(rows.height)
        marks = rows[_MARK].to_numpy() if self._layout.marks else None
        for key, places in _groups(rows, self._layout.keys):
            metric, labels = self._identities.of(key, column)
            yield Piece(metric, labels, times[places], values[places], None if marks is None else marks[places])


def _groups(rows: pl.DataFrame, keys: list[str]) -> Iterator[tuple[tuple[object, ...], slice | NDArray[np.uint32]]]:
    """Each distinct key, with where its rows are."""
    if rows.is_empty():
        return
    if not keys:
        yield (), slice(None)
        return
    groups = rows.select(keys).with_row_index(_PLACE).group_by(keys, maintain_order=True).agg(_PLACE)
    places = np.split(groups[_PLACE].explode().to_numpy(), np.cumsum(groups[_PLACE].list.len().to_numpy())[:-1])
    yield from zip(groups.select(keys).iter_rows(), places, strict=True)


def _time_part(name: str, names: list[str]) -> pl.Expr:
    """One column's share of a time that is spread over several, with what joins it to the one before."""
    cell = pl.col(name).cast(pl.String).str.strip_chars()
    if name == names[0]:
        return cell
    if name == "quarter":
        return " Q" + cell.str.strip_chars("Qq")
    if name == "minute":
        return ":" + cell.str.zfill(2)
    return " " + (cell.str.replace(r"^\d+$", "${0}:00") if name == "hour" and "minute" not in names else cell)
