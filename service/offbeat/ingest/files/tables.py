"""Any supported file as a table that is read in chunks, and can be read again to settle an ambiguity."""

import codecs
import csv
import gzip
import io
import json
import re
import shutil
import sys
import tempfile
import zlib
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any, TextIO

import polars as pl

from offbeat.errors import OffbeatError
from offbeat.ingest.files.cells import is_figure, quoted
from offbeat.ingest.files.delimited import blocks_of_lines, find_separator, frame_of_rows, read_delimited
from offbeat.ingest.files.header import HEAD_ROWS, distinct_names, find_header
from offbeat.ingest.files.records import ROW, FileOptions, Tally

STANDARD_INPUT = "-"
_CHUNK_ROWS = 250_000


class Table:
    """Chunks have the column `ROW`. Cells are text, unless the format has types of its own."""

    def __init__(self, path: Path, options: FileOptions) -> None:
        self._path = path
        self._options = options
        self.separator: str | None = None

    def chunks(self, tally: Tally | None = None) -> Iterator[pl.DataFrame]:
        tally = tally or Tally()
        with self._path.open("rb") as raw:
            magic = raw.peek(4)[:4]
            if magic == b"PAR1":
                yield from _read_parquet(self._path, tally)
            elif magic in (b"PK\x03\x04", b"\xd0\xcf\x11\xe0"):
                yield from _read_workbook(raw, self._options.sheet, tally)
            else:
                size = self._path.stat().st_size
                unpacked = gzip.GzipFile(fileobj=raw) if magic[:2] == b"\x1f\x8b" else raw
                with io.TextIOWrapper(unpacked, encoding=self._options.encoding) as text:
                    for chunk in self._read_text(text, tally):
                        tally.share_read = raw.tell() / size
                        yield chunk
        tally.share_read = 1.0

    def _read_text(self, text: TextIO, tally: Tally) -> Iterator[pl.DataFrame]:
        opening = text.read(256)
        text.seek(0)
        if re.match(r"\s*\[\s*\{", opening):
            return iter([_frame_of_objects(_parse_json(text.read(), 1), 1)])
        if re.search(r'^\s*\{\s*"', opening, re.MULTILINE):
            return _read_json_lines(text)
        self.separator = find_separator(text)
        text.seek(0)
        return read_delimited(text, self.separator, tally)


@contextmanager
def open_table(path: Path, options: FileOptions) -> Iterator[Table]:
    """Whatever goes wrong within is reported as one line that starts with the file's name."""
    shown = "standard input" if str(path) == STANDARD_INPUT else str(path)
    try:
        _check_encoding(options.encoding)
        with _rereadable(path) as stored:
            yield Table(stored, options)
    except OffbeatError as error:
        raise type(error)(f"{shown}: {error}") from error
    except RecursionError as error:
        raise OffbeatError(f"{shown}: its JSON is nested too deeply") from error
    except UnicodeError as error:
        encoding = options.encoding.removesuffix("-sig").upper()
        raise OffbeatError(f"{shown}: not {encoding} text; name its --encoding, such as cp1252 or utf-16") from error
    except (OSError, EOFError, zlib.error, csv.Error, pl.exceptions.PolarsError, pl.exceptions.PanicException) as error:
        cause = getattr(error, "strerror", None) or str(error).partition("\n")[0]
        raise OffbeatError(f"{shown}: cannot be read: {cause}") from error


def _check_encoding(name: str) -> None:
    try:
        codecs.lookup(name)
        "".encode(name)
    except LookupError:
        raise OffbeatError(f"--encoding {quoted(name)} is not known; try cp1252 or utf-16") from None


@contextmanager
def _rereadable(path: Path) -> Iterator[Path]:
    """A pipe can be read only once, so it goes through a temporary file."""
    piped = str(path) == STANDARD_INPUT
    if not piped and path.is_file():
        yield path
        return
    if piped and sys.stdin.closed:
        raise OffbeatError("it can be read only once; save it to a file")
    with tempfile.TemporaryDirectory(prefix="offbeat-") as folder:
        copy = Path(folder, "input")
        with sys.stdin.buffer if piped else path.open("rb") as source, copy.open("wb") as target:
            shutil.copyfileobj(source, target)
        yield copy


def _read_parquet(path: Path, tally: Tally) -> Iterator[pl.DataFrame]:
    table = pl.scan_parquet(path, glob=False, hive_partitioning=False)
    height = table.select(pl.len()).collect().item()
    for start in range(0, height, _CHUNK_ROWS):
        chunk = table.slice(start, _CHUNK_ROWS).collect()
        tally.share_read = (start + chunk.height) / height
        yield _flattened(chunk, start + 1)


def _read_workbook(raw: io.BufferedReader, wanted: str | None, tally: Tally) -> Iterator[pl.DataFrame]:
    from python_calamine import CalamineError, CalamineWorkbook

    try:
        workbook = CalamineWorkbook.from_filelike(raw)
        sheets = [name for name in workbook.sheet_names if wanted is None or name.lower() == wanted.lower()]
        if not sheets:
            raise OffbeatError(f"no sheet {quoted(wanted)}; there are {', '.join(workbook.sheet_names)}")
        loaded = (workbook.get_sheet_by_name(name, load_merged_cells=False) for name in sheets)
        sheet = next((found for found in loaded if _has_figures(found.to_python(nrows=HEAD_ROWS))), None)
    except CalamineError as error:
        raise OffbeatError("not a spreadsheet that can be read; if it is a zip archive, unpack it") from error
    if sheet is None:
        raise OffbeatError("found no sheet with rows of data")
    if len(sheets) > 1:
        tally.say(f"Read only the sheet {quoted(sheet.name)}; --sheet picks another")
    rows = [[_cell_text(cell) for cell in row] for row in sheet.to_python(skip_empty_area=False)]
    names, above = find_header(rows[:HEAD_ROWS], tally)
    yield frame_of_rows(rows[above:], names, above + 1)


def _has_figures(rows: Sequence[Sequence[object]]) -> bool:
    """A cover sheet has no row with two."""
    widest = max(map(len, rows), default=0)
    return any(sum(is_figure(_cell_text(cell)) for cell in row) >= min(widest, 2) for row in rows)


def _read_json_lines(text: TextIO) -> Iterator[pl.DataFrame]:
    first_row = 1
    for block in blocks_of_lines(text):
        try:
            yield _flattened(pl.read_ndjson(block.encode(), infer_schema_length=None), first_row)
        except pl.exceptions.PolarsError:
            # `json` also takes NaN and Infinity, as Python writes them, and can say where a fault is.
            lines = enumerate(block.split("\n"), start=first_row)
            yield _frame_of_objects([_parse_json(line.strip() or "{}", number) for number, line in lines], first_row)
        first_row += block.count("\n")


def _parse_json(text: str, first_line: int) -> Any:
    try:
        return json.loads(text)
    except json.JSONDecodeError as error:
        line = first_line + error.lineno - 1
        raise OffbeatError(f"line {line}: {error.msg}; expected one JSON object a line, or an array of them") from None


def _frame_of_objects(objects: list[Any], first_row: int) -> pl.DataFrame:
    for number, item in enumerate(objects, start=first_row):
        if not isinstance(item, dict):
            raise OffbeatError(f"row {number} is not a JSON object")
    keys = list(dict.fromkeys(key for item in objects for key in item))
    rows = [[_cell_text(item.get(key)) for key in keys] for item in objects]
    return frame_of_rows(rows, distinct_names(keys), first_row)


def _cell_text(cell: object) -> str:
    if isinstance(cell, dict | list | bool):
        return json.dumps(cell)
    if isinstance(cell, float):
        # A spreadsheet has only floats, but shop 7 is not "7.0". And as 1.2340, a float cannot pass for thousands.
        return re.sub(r"\.\d{3}$", r"\g<0>0", repr(cell).removesuffix(".0"))
    return "" if cell is None else str(cell)


def _flattened(frame: pl.DataFrame, first_row: int) -> pl.DataFrame:
    """A typed table with tidy names, and nested cells as JSON text."""
    columns = []
    for name, column in zip(distinct_names(frame.columns), frame, strict=True):
        if column.dtype == pl.Struct:
            column = column.struct.json_encode()
        elif column.dtype.is_nested():
            column = column.to_frame().to_struct().struct.json_encode()
        elif column.dtype in (pl.Categorical, pl.Enum, pl.Null, pl.Time):
            column = column.cast(pl.String)
        columns.append(column.alias(name))
    return pl.DataFrame(columns).with_row_index(ROW, first_row)
