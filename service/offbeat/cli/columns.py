"""Rows as aligned columns on a terminal."""

from collections.abc import Sequence

from offbeat.text import printable


def print_columns(headings: Sequence[str], rows: Sequence[Sequence[object]]) -> None:
    cells = [list(headings), *([printable(str(cell)) for cell in row] for row in rows)]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    for row in cells:
        print("  ".join(map(str.ljust, row, widths)).rstrip())
