"""Finds the columns that tell the series of a long table apart."""

import re

import polars as pl

from offbeat.ingest.files.cells import Kind, sample_cells

IDENTIFIER = re.compile(r"(?:.*_)?id")
_THINGS = re.compile(r".*_id|(?:.*_)?(?:host|hostname|instance|server|node|service|sensor|device|series|name|symbol)")
_REMARKS = re.compile(r"(?:note|comment|remark|description|message)s?")
_TIME = "#time"


def find_labels(
    chunk: pl.DataFrame, times: pl.Series, free: dict[str, Kind], known: list[str], has_value: bool
) -> list[str]:
    """Text that recurs names a series. So do whole numbers, such as a shop's, where rows would clash without them.

    The columns in `known` already tell series apart. Without `has_value`, the last column of numbers is the value.
    """
    rows = chunk.with_columns(times.alias(_TIME)).drop_nulls(_TIME)
    texts = [name for name, kind in free.items() if kind == "text" and not _REMARKS.fullmatch(name)]
    numbers = [name for name, kind in free.items() if kind == "number"]
    whole = [
        name for name in (numbers if has_value else numbers[:-1]) if all(map(str.isdigit, sample_cells(rows[name])))
    ]
    codes = [name for name in whole if _recurs(rows[name])]
    by = [name for name in texts if _recurs(rows[name])] + [name for name in codes if _THINGS.fullmatch(name)]
    if 4 * _clashes(rows, known + by) >= rows.height:
        extra = [name for name in texts + codes if name not in by]
        enough = (n for n in range(len(extra) + 1) if 100 * _clashes(rows, known + by + extra[:n]) <= rows.height)
        by += extra[: next(enough, 0)]
    # Each is weighed against the things alone: a weekday and a season would otherwise excuse each other.
    for name in [name for name in reversed(by) if not _THINGS.fullmatch(name)]:
        others = [other for other in by if other != name]
        needed = [other for other in others if _THINGS.fullmatch(other) or _resolves_clashes(rows, known + by, other)]
        if _only_cuts_up(rows, known + needed, name):
            by = others
    return by


def _recurs(column: pl.Series) -> bool:
    return 2 * column.n_unique() <= max(len(column), 2) and 2 * column.null_count() <= len(column)


def _clashes(rows: pl.DataFrame, keys: list[str]) -> int:
    return rows.height - rows.n_unique([_TIME, *keys])


def _resolves_clashes(rows: pl.DataFrame, keys: list[str], name: str) -> bool:
    return 100 * (_clashes(rows, [key for key in keys if key != name]) - _clashes(rows, keys)) > rows.height


def _only_cuts_up(rows: pl.DataFrame, keys: list[str], name: str) -> bool:
    """Whether the series are evenly spaced without this column, as they are without a weekday or a status."""
    if rows.n_unique([*keys, name]) == (rows.n_unique(keys) if keys else 1):
        return False
    if _resolves_clashes(rows, [*keys, name], name):
        return False
    step = pl.col(_TIME).diff()
    steps = rows.sort(_TIME).select(step.over(keys) if keys else step).to_series().drop_nulls()
    usual = steps.median()
    # Months differ by a tenth, and one step in five between working days is a weekend.
    return isinstance(usual, float) and steps.is_between(0.85 * usual, 1.15 * usual).sum() >= 0.7 * len(steps)
