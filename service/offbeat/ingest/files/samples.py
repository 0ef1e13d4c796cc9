"""Turns a table's rows into pieces of series, and keeps count of what it leaves out."""

import json
import unicodedata
from collections.abc import Iterator
from itertools import chain

import numpy as np
import polars as pl

from offbeat.errors import OffbeatError
from offbeat.ingest.files.cells import quoted, tidied
from offbeat.ingest.files.columns import Columns
from offbeat.ingest.files.numbers import NumberReader
from offbeat.ingest.files.records import ROW, FileOptions, Piece, Tally
from offbeat.ingest.files.tables import Table
from offbeat.ingest.files.times import INDEX, TimeReader
from offbeat.ingest.files.zones import WallClock

# Parsed columns sit beside the user's, under names that `column_name` never gives.
_TIME, _MARK = "#time", "#mark"
# A few bad cells are slips, and are skipped. More than this share means that the column is misunderstood.
_MOST_UNREADABLE = 0.2


class SampleReader:
    def __init__(self, table: Table, stem: str, options: FileOptions, tally: Tally) -> None:
        self._stem, self._options, self._tally = stem, options, tally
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
        self._spellings: dict[tuple[str, str], str] = {}
        self._inconsistent: set[str] = set()
        self.integer_index = self._times.format == INDEX

    def pieces(self) -> Iterator[Piece]:
        for chunk in self._chunks:
            self._rows_seen += chunk.height
            rows = self._timed(self._whole(chunk))
            rows = rows.with_columns(self._read_values(rows, name) for name in self._layout.values)
            if self._layout.marks:
                marks = self._numbers.read(rows[self._layout.marks]).fill_nan(None).fill_null(0) != 0
                rows = rows.with_columns(marks.cast(pl.UInt8).alias(_MARK))
            if not self._layout.keys:
                yield from self._pieces_of(rows, {})
                continue
            for key, group in rows.partition_by(self._layout.keys, as_dict=True).items():
                cells = dict(zip(self._layout.keys, map(_label_text, key), strict=True))
                self._notice_lookalikes(cells)
                yield from self._pieces_of(group, cells)

    def _notice_lookalikes(self, cells: dict[str, str]) -> None:
        """`web` and `WEB.` stay two series, as in Prometheus, but that is likely a slip."""
        for name in self._layout.by:
            text = cells[name]
            first = self._spellings.setdefault((name, unicodedata.normalize("NFKC", text).casefold().rstrip(".")), text)
            if first != text and name not in self._inconsistent:
                self._inconsistent.add(name)
                self._tally.say(f"Kept {quoted(first)} and {quoted(text)} in the column {name} as separate series")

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
        keys = {f"#{name}": chunk[name] for name in self._layout.keys}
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

    def _read_values(self, rows: pl.DataFrame, name: str) -> pl.Series:
        values = self._numbers.read(rows[name])
        if values.has_nulls():
            lacking = rows.select(ROW, name).filter(values.is_null())
            cells = tidied(lacking[name])
            empty = lacking[ROW].filter(cells.is_null())
            if len(empty):
                self._tally.count("Skipped {n} empty cell{s}", len(empty), f"first: row {empty[0]}")
            advice = "name the column with --value, or its decimal mark with --decimal"
            garbled = lacking[ROW].filter(cells.is_not_null())
            self._report_unreadable(garbled, cells.drop_nulls(), "number", advice)
        return values.alias(name)

    def _report_unreadable(self, numbers: pl.Series, cells: pl.Series, what: str, advice: str) -> None:
        if cells.is_empty():
            return
        if len(cells) == self._rows_seen or len(cells) > max(1, _MOST_UNREADABLE * self._rows_seen):
            raise OffbeatError(f"row {numbers[0]}: {quoted(cells[0])} is not a {what}; {advice}")
        example = f"first: {quoted(cells[0])} in row {numbers[0]}"
        self._tally.count(f"Skipped {{n}} unreadable {what}{{s}}", len(cells), example)

    def _pieces_of(self, rows: pl.DataFrame, cells: dict[str, str]) -> Iterator[Piece]:
        layout = self._layout
        labels = _parse_labels(cells.get(layout.labels or "", ""), rows) | {name: cells[name] for name in layout.by}
        labels = {name: text for name, text in labels.items() if text}  # As in Prometheus, empty means absent.
        for column in layout.values or [""]:
            present = rows.filter(rows[column].is_not_null()) if column and rows[column].has_nulls() else rows
            if present.is_empty():
                continue
            own_name = "_".join(
                filter(None, [cells.get(layout.metric or ""), column if len(layout.values) > 1 else ""])
            )
            apart = {"series": own_name} if own_name and self._options.metric else {}
            yield Piece(
                metric=self._options.metric or own_name or self._stem,
                labels=labels | apart,
                times=present[_TIME].to_numpy(),
                values=present[column].to_numpy() if column else np.ones(present.height),
                marks=present[_MARK].to_numpy() if layout.marks else None,
            )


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


def _label_text(cell: object) -> str:
    """An accent typed in two ways should not make two series."""
    return "" if cell is None else _storable(unicodedata.normalize("NFC", str(cell))).strip()


def _storable(text: str) -> str:
    """Postgres can hold no NUL, nor the half of a character that a JSON escape can stand for."""
    return text.replace("\0", "").encode(errors="replace").decode()


def _parse_labels(text: str, rows: pl.DataFrame) -> dict[str, str]:
    try:
        labels = json.loads(text or "{}")
    except ValueError:
        labels = None
    if not isinstance(labels, dict):
        raise OffbeatError(f"row {rows[ROW][0]}: the labels {quoted(text)} are not a JSON object")
    return {
        _storable(name): _storable(item) if isinstance(item, str) else json.dumps(item)
        for name, item in labels.items()
        if item is not None
    }
