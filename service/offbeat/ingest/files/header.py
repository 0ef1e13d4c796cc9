"""Finds the header among a table's first rows, below any title and export details."""

import re
from collections import Counter
from collections.abc import Sequence

from offbeat.errors import OffbeatError
from offbeat.ingest.files.cells import DATE, column_name, is_blank, is_figure
from offbeat.ingest.files.columns import TIME_NAMES, VALUE_NAMES
from offbeat.ingest.files.records import Tally

HEAD_ROWS = 200


def find_header(rows: Sequence[Sequence[str]], tally: Tally) -> tuple[list[str], int]:
    """The columns' names, and how many rows come before the data.

    >>> find_header([["Sales"], ["Exported", "2024-03-01"], ["Day", "Orders"], ["2024-01-01", "5"]], Tally())
    (['day', 'orders'], 3)
    """
    filled = [index for index, row in enumerate(rows) if any(cell.strip() for cell in row)]
    if not filled:
        raise OffbeatError("the file is empty")
    # The later rows show what data looks like here.
    later = [rows[index] for index in filled[len(filled) // 2 :][:20]]
    seen = Counter(place for row in later for place, cell in enumerate(row) if is_figure(cell))
    places = {place for place, count in seen.items() if 2 * count >= max(seen.values())}
    if not places:
        raise OffbeatError("found no rows of data: no cell holds a time or a number")
    most = max(_figures(row, places) for row in later)
    first_data = next(index for index in filled if _figures(rows[index], places) >= most)
    width = Counter(len(row) for row in later).most_common(1)[0][0]

    if sum(map(_is_time, rows[filled[0]])) > 2 and not any(_is_time(cell) for cell in later[-1]):
        raise OffbeatError(f"the dates run along row {filled[0] + 1}: transpose the table, so that they run down")
    titled = [index for index in filled if index < first_data and _could_be_header(rows[index], places)]
    if not titled:
        return distinct_names([""] * width), 0
    header = max(titled, key=lambda index: (_header_likeness(rows[index]), index))
    if len(rows[header]) == 1 and max(places) > 0:
        raise OffbeatError(f"row {header + 1} names one column, but the rows below it have {width}: add a header")
    tally.count("Skipped {n} row{s} above the header", filled.index(header))
    return distinct_names(rows[header]), header + 1


def distinct_names(written: Sequence[str]) -> list[str]:
    """
    >>> distinct_names(["Time", "", "CPU", "cpu"])
    ['time', 'column_2', 'cpu', 'cpu_4']
    """
    names: dict[str, None] = {}
    for place, cell in enumerate(written, start=1):
        name = column_name(cell) or f"column_{place}"
        while name in names:
            name = f"{name}_{place}"
        names[name] = None
    return list(names)


def _figures(row: Sequence[str], places: set[int]) -> int:
    return sum(is_figure(cell) for place, cell in enumerate(row) if place in places)


def _is_time(cell: str) -> bool:
    return re.match(rf"{DATE}|^\d{{10,}}$", cell.strip()) is not None


def _could_be_header(row: Sequence[str], places: set[int]) -> bool:
    """It has words, and no time, where the data has figures."""
    cells = [cell for place, cell in enumerate(row) if place in places and not is_blank(cell)]
    return not all(map(is_figure, cells)) and not any(map(_is_time, cells))


def _header_likeness(row: Sequence[str]) -> tuple[int, int]:
    """A header names more columns than a title or a row of groups does, and units tend to come in brackets."""
    names = {column_name(cell) for cell in row if not is_blank(cell) and cell.strip()[0] not in "[("}
    known = len(names & {*TIME_NAMES, *VALUE_NAMES})
    return len(names) + known, -sum(map(is_figure, row))
