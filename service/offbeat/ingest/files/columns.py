"""Decides what each column is for, from the options, the names and the first chunk of rows."""

import difflib
import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import polars as pl

from offbeat.errors import OffbeatError
from offbeat.ingest.files.cells import Kind, column_name, kind_of, quoted, sample_cells
from offbeat.ingest.files.labels import IDENTIFIER, find_labels
from offbeat.ingest.files.records import ROW, FileOptions, NoValuesError, Tally

# In order of preference.
TIME_NAMES = ("timestamp", "time", "_time", "datetime", "date_time", "date", "ts", "ds", "epoch", "unix_time")
VALUE_NAMES = ("value", "_value")
# These hold the time only when no column has dates: beside one, they are more likely measurements.
_COUNTING_NAMES = ("t", "day", "week", "month", "year", "period", "step", "index")
_METRIC_NAMES = ("metric", "__name__")
_UNNAMED_INDEX = ("column_1", "unnamed:_0", "__index_level_0__")


@dataclass(frozen=True)
class Layout:
    values: list[str]  # Empty where `--aggregate count` needs none.
    by: list[str]
    metric: str | None
    labels: str | None  # A column of JSON objects, as an export has.
    marks: str | None
    empty: list[str]  # Unused, and without a cell in the first chunk.

    @property
    def keys(self) -> list[str]:
        """The columns that tell series apart."""
        return [name for name in (self.metric, self.labels, *self.by) if name]


class Columns:
    """The time comes first, since what tells series apart shows only once the times are read."""

    def __init__(self, chunk: pl.DataFrame, options: FileOptions) -> None:
        self._chunk, self._options = chunk, options
        kinds = {column.name: kind_of(column) for column in chunk.drop(ROW)}
        time = _named(options.time, kinds, "--time")
        self._values = _named(options.value, kinds, "--value")
        self._by = _named(options.by or (), kinds, "--by")
        named = [*time, *self._values, *self._by]
        if len(set(named)) < len(named):
            raise OffbeatError("--time, --value and --by must name different columns")
        self._free = {name: kind for name, kind in kinds.items() if name not in named}
        self._marks = self._claim(["label"], "number", "empty")
        self._metric = self._claim(_METRIC_NAMES, "text")
        self._labels = (
            self._claim(["labels"], "text") if _holds_objects(chunk.get_column("labels", default=None)) else None
        )
        self.time = time or _find_time(chunk, self._free)  # Empty where the rows are simply counted.
        self._free = {name: kind for name, kind in self._free.items() if name not in self.time}

    def layout(self, times: Callable[[], pl.Series], tally: Tally) -> Layout:
        options, free, values, by = self._options, self._free, self._values, self._by
        if not values and (value := self._claim(VALUE_NAMES, "number", "empty", "text")):
            values = [value]
        is_export = self._metric and self._labels  # These two say all, and the rest are results.
        if options.by is None and not options.step and self.time and not is_export and len(free) > (0 if values else 1):
            known = [name for name in (self._metric, self._labels) if name]
            by = find_labels(self._chunk, times(), free, known, has_value=bool(values))
        if not values and options.aggregate != "count":
            values = _find_values({name: kind for name, kind in free.items() if name not in by})
        rest = [name for name in free if name not in (*by, *values)]
        if unused := [name for name in rest if free[name] != "empty"]:
            tally.say(f"Did not use the column{'s' * (len(unused) > 1)} {_listed(unused)}; see --value and --by")
        return Layout(
            values, by, self._metric, self._labels, self._marks, [name for name in rest if name not in unused]
        )

    def _claim(self, names: Sequence[str], *wanted: Kind) -> str | None:
        name = next((name for name in names if self._free.get(name) in wanted), None)
        self._free.pop(name or "", None)
        return name


def _listed(names: Sequence[str]) -> str:
    return ", ".join(names[:12]) + (f" and {len(names) - 12} more" if len(names) > 12 else "")


def _named(written: Sequence[str], kinds: dict[str, Kind], option: str) -> list[str]:
    """The columns that an option names. A comma parts names, unless it belongs to one."""
    parts = [part for item in written for part in ([item] if column_name(item) in kinds else item.split(","))]
    for part in parts:
        if column_name(part) not in kinds:
            near = difflib.get_close_matches(column_name(part), kinds, n=1)
            hint = f"did you mean {near[0]}?" if near else f"the columns are {_listed(list(kinds))}"
            raise OffbeatError(f"{option} {quoted(part)} is not a column; {hint}")
    return list(dict.fromkeys(map(column_name, parts)))


def _holds_objects(column: pl.Series | None) -> bool:
    return column is not None and any(cell.startswith("{") for cell in sample_cells(column))


def _find_time(chunk: pl.DataFrame, free: dict[str, Kind]) -> list[str]:
    dated = [name for name, kind in free.items() if kind == "date"]
    named = [name for name in TIME_NAMES if free.get(name) == "date"]
    numbers = [name for name, kind in free.items() if kind == "number"]
    counted = [name for name in TIME_NAMES if name in numbers]
    if not named and "timestamp" in counted:
        return ["timestamp"]
    if named or len(dated) == 1:
        return _with_clock(chunk, (named or dated)[0], free)
    if dated:
        raise OffbeatError(f"several columns hold dates ({_listed(dated)}): pick one with --time")
    if counted:
        return _with_clock(chunk, counted[0], free)
    if "year" in numbers and (part := next((name for name in ("month", "quarter") if name in free), None)):
        return ["year", part, *(name for name in ("day", "hour", "minute") if name in free and "day" in free)]
    if unreadable := [name for name in TIME_NAMES if name in free]:
        return unreadable[:1]  # Reading it will say what is wrong with it.
    candidates = [name for name in numbers if _is_epoch(chunk[name]) and len(free) > 1]
    candidates += [name for name in _COUNTING_NAMES if name in numbers]
    candidates += [name for name in numbers[:1] if len(numbers) > 1 and _only_rises(chunk[name])]
    if candidates or sum(kind != "empty" for kind in free.values()) <= 1:
        return candidates[:1]
    raise OffbeatError(f"found no column of times among {_listed(list(free))}: name it with --time")


def _with_clock(chunk: pl.DataFrame, date: str, free: dict[str, Kind]) -> list[str]:
    """The date's column, and the one with the time of day if that stands apart."""
    if any(":" in cell or (len(cell) > 8 and cell.isdigit()) for cell in sample_cells(chunk[date])):
        return [date]
    clocks = [name for name, kind in free.items() if kind == "clock" or (name, kind) == ("hour", "number")]
    return [date, *clocks[:1]]


def _is_epoch(column: pl.Series) -> bool:
    hinted = re.search(r"time|date|_at$|_ts$|epoch|^column_1$", column.name) is not None
    return hinted and all(re.fullmatch(r"1\d{9}(?:\d{3}){0,3}(?:\.\d+)?", cell) for cell in sample_cells(column))


def _only_rises(column: pl.Series) -> bool:
    whole = column.cast(pl.String).str.strip_chars().cast(pl.Int64, strict=False).drop_nulls()
    return 2 * len(whole) > len(column) and whole.is_sorted()


def _find_values(free: dict[str, Kind]) -> list[str]:
    numbers = [name for name, kind in free.items() if kind == "number"]
    measured = [name for name in numbers if not IDENTIFIER.fullmatch(name) and name not in _UNNAMED_INDEX]
    if set(free.values()) == {"empty"}:
        raise NoValuesError(f"found no value in {_listed(list(free))}")
    if not numbers:
        raise OffbeatError("found no column of numbers: name it with --value, or use --aggregate count")
    # A column may be empty only in the first chunk: a sensor that was added later.
    late = [name for name, kind in free.items() if kind == "empty" and not name.startswith("column_")]
    return (measured or numbers) + (late if len(measured) > 1 else [])
