"""CSV and its kin, a block of lines at a time."""

import csv
import io
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import islice
from typing import TextIO

import polars as pl

from offbeat.errors import OffbeatError
from offbeat.ingest.files.header import HEAD_ROWS, find_header
from offbeat.ingest.files.records import ROW, Tally

BLOCK_CHARACTERS = 4 * 2**20

# The comma is last so that it loses a tie: with decimal commas, it splits every row just as evenly.
_SEPARATORS = "\t;|,"
_MOST_LINES_IN_A_CELL = 1000


def find_separator(text: TextIO) -> str:
    """The one that cuts the most lines into the same number of cells."""
    lines = list(islice(text, HEAD_ROWS))
    if lines and (declared := re.fullmatch(r'"?sep=(.)"?\n', lines[0])):
        return declared[1]

    def even_rows(separator: str) -> int:
        widths = Counter(len(row) for row in _rows(iter(lines), separator) if len(row) > 1)
        return max(widths.values(), default=0)

    head = "".join(lines)
    present = [separator for separator in _SEPARATORS if separator in head] or [","]
    return max(present, key=even_rows) if len(present) > 1 else present[0]


def read_delimited(text: TextIO, separator: str, tally: Tally) -> Iterator[pl.DataFrame]:
    names, rows_read = find_header(list(islice(_rows(text, separator), HEAD_ROWS)), tally)
    text.seek(0)
    for _ in islice(_rows(text, separator), rows_read):
        pass
    for block in blocks_of_lines(text):
        whole = block + _rest_of_quoted_cell(block, text)
        frame = _parse_block(whole, separator, names, rows_read + 1)
        rows_read += frame.height
        yield frame


def blocks_of_lines(text: TextIO) -> Iterator[str]:
    while block := text.read(BLOCK_CHARACTERS):
        yield block + text.readline()


def frame_of_rows(rows: Sequence[Sequence[str]], names: list[str], first_row: int) -> pl.DataFrame:
    width = len(names)
    for number, row in enumerate(rows, start=first_row):
        if len(row) > width and any(cell.strip() for cell in row[width:]):
            raise OffbeatError(
                f"row {number} has {len(row)} cells, but the header has {width}: quote a cell that holds the separator"
            )
    columns = {name: [row[i] or None if i < len(row) else None for row in rows] for i, name in enumerate(names)}
    return pl.DataFrame(columns, schema=dict.fromkeys(names, pl.String)).with_row_index(ROW, first_row)


def _rows(lines: Iterator[str], separator: str) -> Iterator[list[str]]:
    return csv.reader(lines, delimiter=separator, skipinitialspace=True)


def _rest_of_quoted_cell(block: str, text: TextIO) -> str:
    lines: list[str] = []
    quotes = block.count('"') if '"' in block else 0
    while quotes % 2 and len(lines) < _MOST_LINES_IN_A_CELL and (line := text.readline()):
        lines.append(line)
        quotes += line.count('"')
    return "".join(lines)


def _parse_block(block: str, separator: str, names: list[str], first_row: int) -> pl.DataFrame:
    """Polars is many times faster; `csv` also takes ragged rows and loose quoting, and can say where a fault is."""
    if '"' not in block or f'{separator} "' not in block:
        try:
            schema = dict.fromkeys(names, pl.String)
            frame = pl.read_csv(block.encode(), has_header=False, separator=separator, schema=schema)
            return frame.with_row_index(ROW, first_row)
        except pl.exceptions.PolarsError:
            pass
    rows: list[list[str]] = []
    try:
        rows.extend(csv.reader(io.StringIO(block), delimiter=separator, skipinitialspace=True, strict=True))
    except csv.Error:
        raise OffbeatError(f"row {first_row + len(rows)} has a quote that doesn't close at the end of a cell") from None
    return frame_of_rows(rows, names, first_row)
