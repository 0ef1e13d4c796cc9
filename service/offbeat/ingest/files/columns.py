"""Decides what each column is for, from the options, the names and the first chunk of rows."""

import difflib
import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

import polars as pl

from offbeat.errors import OffbeatError
from offbeat.ingest.files.cells import CLOCK, DATE, NUMBER, column_name, is_blank, quoted
from offbeat.ingest.files.records import ROW, FileOptions, Tally

# In order of preference.
TIME_NAMES = ("timestamp", "time", "_time", "datetime", "date_time", "date", "ts", "ds", "epoch", "unix_time")
VALUE_NAMES = ("value", "_value")
# These hold the time only when no column has dates: beside one, they are more likely measurements.
_COUNTING_NAMES = ("t", "day", "week", "month", "year", "period", "step", "index")
_METRIC_NAMES = ("metric", "__name__")
_REMARKS = re.compile(r"(?:note|comment|remark|description|message)s?")
_IDENTIFIER = re.compile(r"(?:.*_)?id")
_UNNAMED_INDEX = ("column_1", "unnamed:_0", "__index_level_0__")
_SAMPLE_ROWS = 40

Kind = Literal["date", "clock", "number", "text", "empty"]


@dataclass(frozen=True)
class Layout:
    time: list[str]  # Empty where the rows are simply counted.
    values: list[str]  # Empty where `--aggregate count` needs none.
    by: list[str]
    metric: str | None
    labels: str | None  # A column of JSON objects, as an export has.
    marks: str | None

    @property
    def keys(self) -> list[str]:
        """The columns that tell series apart."""
        return [name for name in (self.metric, self.labels, *self.by) if name]


def find_layout(chunk: pl.DataFrame, options: FileOptions, tally: Tally) -> Layout:
    kinds = {column.name: _kind(column) for column in chunk.drop(ROW)}
    time = _named(options.time, kinds, "--time")
    values = _named(options.value, kinds, "--value")
    by = _named(options.by or (), kinds, "--by")
    free = {name: kind for name, kind in kinds.items() if name not in (*time, *values, *by)}
    if len(free) + len(time) + len(values) + len(by) > len(kinds):
        raise OffbeatError("--time, --value and --by must name different columns")

    def claim(names: Sequence[str], *wanted: Kind) -> str | None:
        name = next((name for name in names if free.get(name) in wanted), None)
        free.pop(name or "", None)
        return name

    marks = claim(["label"], "number", "empty")
    metric = claim(_METRIC_NAMES, "text")
    labels = claim(["labels"], "text") if "labels" in free and _holds_objects(chunk["labels"]) else None
    time = time or _find_time(chunk, free)
    free = {name: kind for name, kind in free.items() if name not in time}
    if not values and (value := claim(VALUE_NAMES, "number", "empty", "text")):
        values = [value]
    if options.by is None and not options.step and time:
        by = _find_labels(chunk, free, [*time, *filter(None, (metric, labels))], has_value=bool(values))
    if not values and options.aggregate != "count":
        values = _find_values({name: kind for name, kind in free.items() if name not in by})
    if unused := [name for name, kind in free.items() if name not in (*by, *values) and kind != "empty"]:
        tally.say(f"Did not use the column{'s' * (len(unused) > 1)} {_listed(unused)}; see --value and --by")
    return Layout(time, values, by, metric, labels, marks)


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


def _sample(column: pl.Series) -> list[str]:
    cells = column.drop_nulls()
    spread = cells.gather_every(len(cells) // _SAMPLE_ROWS + 1).to_list()
    return [str(cell).strip() for cell in spread if not is_blank(str(cell))]


def _kind(column: pl.Series) -> Kind:
    if column.dtype in (pl.Datetime, pl.Date):
        return "date"
    sample = _sample(column)
    if not sample:
        return "empty"
    patterns: dict[Kind, str] = {"date": DATE, "clock": CLOCK, "number": NUMBER}
    for kind, pattern in patterns.items():
        # 10.0.0.1 and 1.234.567 have the shape of a date with dots, and the first that of a number too.
        fitting = [cell for cell in sample if re.match(pattern, cell) and not _misleads(cell, kind)]
        if 2 * len(fitting) >= len(sample):
            return kind
    return "text"


def _misleads(cell: str, kind: Kind) -> bool:
    if kind == "date":
        return re.fullmatch(r"\d\.\d+\.\d|\d+\.\d+\.(?:\d{3}|\d+\.\d+)", cell) is not None
    return cell.count(".") > 1 and re.search(r"\.\d{1,2}(?:\.|$)", cell) is not None


def _holds_objects(column: pl.Series) -> bool:
    return any(cell.startswith("{") for cell in _sample(column))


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
    if any(":" in cell or (len(cell) > 8 and cell.isdigit()) for cell in _sample(chunk[date])):
        return [date]
    clocks = [name for name, kind in free.items() if kind == "clock" or (name, kind) == ("hour", "number")]
    return [date, *clocks[:1]]


def _is_epoch(column: pl.Series) -> bool:
    hinted = re.search(r"time|date|_at$|_ts$|epoch", column.name) is not None
    return hinted and all(re.fullmatch(r"1\d{9}(?:\d{3}){0,3}(?:\.\d+)?", cell) for cell in _sample(column))


def _only_rises(column: pl.Series) -> bool:
    whole = column.cast(pl.String).str.strip_chars().cast(pl.Int64, strict=False).drop_nulls()
    return 2 * len(whole) > len(column) and whole.is_sorted()


def _find_labels(chunk: pl.DataFrame, free: dict[str, Kind], known: list[str], has_value: bool) -> list[str]:
    """Text that recurs names a series. So do whole numbers, such as a shop's, where rows would clash without them."""
    if not free:
        return []
    rows = chunk.filter(pl.col(known[0]).is_not_null())

    def clashes(names: list[str]) -> int:
        return rows.height - rows.n_unique([*known, *names])

    def recurs(name: str) -> bool:
        return 2 * rows[name].n_unique() <= max(rows.height, 2) and 2 * rows[name].null_count() <= rows.height

    texts = [name for name, kind in free.items() if kind == "text" and not _REMARKS.fullmatch(name)]
    by = [name for name in texts if recurs(name)]
    numbers = [name for name, kind in free.items() if kind == "number"]
    codes = [name for name in (numbers if has_value else numbers[:-1]) if all(map(str.isdigit, _sample(rows[name])))]
    by += [name for name in codes if _IDENTIFIER.fullmatch(name) and name != "id" and recurs(name)]
    if 4 * clashes(by) >= rows.height:
        extra = [name for name in texts if name not in by] + [name for name in codes if name not in by and recurs(name)]
        for count in range(1, len(extra) + 1):
            if 100 * clashes(by + extra[:count]) <= rows.height:
                return by + extra[:count]
    return by


def _find_values(free: dict[str, Kind]) -> list[str]:
    numbers = [name for name, kind in free.items() if kind == "number"]
    measured = [name for name in numbers if not _IDENTIFIER.fullmatch(name) and name not in _UNNAMED_INDEX]
    if not numbers:
        raise OffbeatError("found no column of numbers: name it with --value, or use --aggregate count")
    # A column may be empty only in the first chunk: a sensor that was added later.
    late = [name for name, kind in free.items() if kind == "empty" and not name.startswith("column_")]
    return (measured or numbers) + (late if len(measured) > 1 else [])
