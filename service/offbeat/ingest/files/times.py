"""Reads a column of times: epoch numbers, ISO 8601, and dates as people write them."""

from collections.abc import Callable, Iterable
from itertools import chain

import polars as pl

from offbeat.errors import OffbeatError
from offbeat.ingest.files.cells import quoted, tidied
from offbeat.ingest.files.dates import find_order, needs_order, parse_date
from offbeat.ingest.files.records import FileOptions
from offbeat.units import DAY, EPOCH_UNITS, HOUR, LEAST_EPOCH_SECONDS, MINUTE, SECOND, epoch_unit

INDEX = "index"
_MICROS_IN = {"s": SECOND, "ms": 1000, "us": 1, "ns": 0.001, "excel": DAY, INDEX: SECOND}
_COMPACT = {6: "%Y%m", 8: "%Y%m%d", 10: "%Y%m%d%H", 12: "%Y%m%d%H%M", 14: "%Y%m%d%H%M%S"}
_EXCEL_EPOCH = -25_569 * DAY
_EXCEL_DAYS = (25_569, 60_000)  # 1970 to 2064.
_EARLIEST, _LATEST = -719_162 * DAY, 2_932_897 * DAY  # The start of year 1, and the end of 9999.

# A fraction of fixed width parses eight times as fast as one of any width, so those come first.
_CLOCKS = ("%H:%M:%S", "%H:%M:%S.%3f", "%H:%M:%S.%6f", "%H:%M:%S%.f", "%H:%M")
_ISO = ["%Y-%m-%d", *(f"%Y-%m-%d{t}{clock}{zone}" for clock in _CLOCKS for t in "T " for zone in ("Z", "", "%#z"))]
_PARTS = (
    r"(?i)^(?<date>.+?)(?:(?:T|[\s,_]+(?:at\s)?)(?<hour>\d\d?):(?<minute>[0-5]\d)"
    r"(?::(?<second>[0-5]\d|60)(?:[.,](?<fraction>\d+))?)?\s*(?:(?<half>[ap])\.?m\.?)?"
    r"\s*(?<utc>Z|UTC|GMT)?(?:(?<sign>[-+])(?<zone_hours>[01]?\d):?(?<zone_minutes>[0-5]\d)?(?:\s[a-z]{3,5})?)?)?$"
)


class TimeReader:
    """One for a file. `everything` gives all of its time cells once more, to settle day or month first."""

    def __init__(self, first: pl.Series, options: FileOptions, everything: Callable[[], Iterable[pl.Series]]) -> None:
        self.format = options.time_format or _numeric_format(first)
        if self.format and self.format not in _MICROS_IN and "%" not in self.format:
            raise OffbeatError(f"--time-format takes {', '.join(_MICROS_IN)}, or a pattern such as %d.%m.%Y")
        self._order: str | None = options.date_order
        self._everything = everything

    def read(self, cells: pl.Series) -> pl.DataFrame:
        """`time` in microseconds, or null; and `local`, true where that is a wall clock's reading, in no zone yet."""
        time, room_for_zone = pl.col("time"), pl.col("local").cast(pl.Int64) * DAY
        in_range = time.is_between(_EARLIEST + room_for_zone, _LATEST - room_for_zone, closed="left")
        return self._read(cells).with_columns(pl.when(in_range).then(time))

    def _read(self, cells: pl.Series) -> pl.DataFrame:
        if cells.dtype.is_temporal():
            return _from_datetimes(cells)
        if self.format in _MICROS_IN:
            return _from_numbers(cells, self.format)
        if self.format:
            return _from_pattern(tidied(cells), self.format)
        text = cells.cast(pl.String)
        times = _from_iso(text)
        for read_rest in (_from_iso, self._from_any_spelling):  # ISO again, for files where only some have fractions.
            if times["time"].null_count() > text.null_count():
                rest = (times["time"].is_null() & text.is_not_null()).arg_true()
                others = read_rest(text.gather(rest))
                times = pl.DataFrame([column.scatter(rest, others[column.name]) for column in times])
        return times

    def _from_any_spelling(self, text: pl.Series) -> pl.DataFrame:
        parts = _split(text)
        written = _distinct_dates(parts)
        if self._order is None and any(map(needs_order, written)):
            self._order = find_order(chain([written], (_distinct_dates(_split(more)) for more in self._everything())))
        dates = pl.Series([parse_date(date, self._order) for date in written], dtype=pl.Date).cast(pl.Int64)
        midnight = pl.col("date").replace_strict(pl.Series(written, dtype=pl.String), dates, default=None) * DAY
        local = pl.col("utc").is_null() & pl.col("sign").is_null()
        return parts.select(time=midnight + _time_of_day() - _zone_offset(), local=local)


def _split(text: pl.Series) -> pl.DataFrame:
    basic = r"^(\d{8})T(\d\d)(\d\d)(\d\d)"
    return tidied(text).str.replace(basic, "${1}T$2:$3:$4").str.extract_groups(_PARTS).struct.unnest()


def _distinct_dates(parts: pl.DataFrame) -> list[str]:
    return parts["date"].drop_nulls().unique(maintain_order=True).to_list()


def _part(name: str) -> pl.Expr:
    return pl.col(name).cast(pl.Int64, strict=False).fill_null(0)


def _time_of_day() -> pl.Expr:
    half = pl.col("half").str.to_lowercase()
    hour = pl.when(half.is_null()).then(_part("hour")).otherwise(_part("hour") % 12 + 12 * (half == "p").cast(pl.Int64))
    micros = pl.col("fraction").str.pad_end(6, "0").str.head(6).cast(pl.Int64, strict=False).fill_null(0)
    return pl.when(_part("hour") <= 24).then(hour * HOUR + _part("minute") * MINUTE + _part("second") * SECOND + micros)


def _zone_offset() -> pl.Expr:
    size = _part("zone_hours") * HOUR + _part("zone_minutes") * MINUTE
    return pl.when(pl.col("sign") == "-").then(-size).otherwise(size)


def _times(micros: pl.Series, local: bool) -> pl.DataFrame:
    return micros.to_frame("time").with_columns(local=pl.lit(local))


def _from_datetimes(cells: pl.Series) -> pl.DataFrame:
    return _times(cells.dt.epoch("us"), local=getattr(cells.dtype, "time_zone", None) is None)


def _from_iso(text: pl.Series) -> pl.DataFrame:
    """The fast way, for those cells that are written like one in the middle."""
    example = text.slice(len(text) // 2, 1)
    if example.str.contains(r"^\d{4}-").any():
        for pattern in _ISO:
            if example.str.to_datetime(pattern, strict=False).is_not_null().any():
                micros = text.str.to_datetime(pattern, time_unit="us", strict=False, cache=False).dt.epoch("us")
                # %Y also takes the 24 of 24-01-31, as a year in antiquity.
                micros = micros.set((text.str.slice(4, 1) != "-").fill_null(False), None)
                return _times(micros, local=pattern[-1] not in "Zz")
    return _times(pl.Series(dtype=pl.Int64).extend_constant(None, len(text)), local=True)


def _from_pattern(text: pl.Series, pattern: str) -> pl.DataFrame:
    if pattern.endswith("%H"):  # Polars takes no hour without its minute.
        text, pattern = text + ":00", f"{pattern}:%M"
    elif pattern in ("%Y", "%Y%m"):
        text, pattern = text + ("0101" if pattern == "%Y" else "01"), "%Y%m%d"
    # To Polars, a bare %f counts nanoseconds: it would take the ,123 of a log for 123 of them.
    widths = {pattern.replace(".%f", "%.f").replace("%f", f"%{digits}f") for digits in (3, 6, 9)}
    readings = (text.str.to_datetime(each, time_unit="us", strict=False) for each in sorted(widths))
    return _from_datetimes(pl.select(pl.coalesce(readings)).to_series())


def _as_numbers(cells: pl.Series) -> pl.Series:
    """Integers where all are, since a float would round nanoseconds."""
    if cells.dtype != pl.String:
        return cells.cast(pl.Int64 if cells.dtype.is_integer() else pl.Float64, strict=False)
    whole = cells.cast(pl.Int64, strict=False)
    if whole.null_count() == cells.null_count():
        return whole
    text = tidied(cells).str.replace(",", ".", literal=True)
    whole, floats = text.cast(pl.Int64, strict=False), text.cast(pl.Float64, strict=False).fill_nan(None)
    return whole if whole.null_count() == floats.null_count() else floats


def _from_numbers(cells: pl.Series, unit: str) -> pl.DataFrame:
    numbers, scale = _as_numbers(cells), _MICROS_IN[unit]
    number = pl.first()
    if numbers.dtype.is_integer():
        micros = number // 1000 if unit == "ns" else number * scale
    elif unit == "excel":  # A fraction of a day is seldom written exactly enough for more than seconds.
        micros = (number * (DAY // SECOND)).round().cast(pl.Int64, strict=False) * SECOND
    else:
        micros = (number * scale).round().cast(pl.Int64, strict=False)
    in_range = (number.cast(pl.Float64) * scale).is_between(_EARLIEST, _LATEST)
    if unit in ("ms", "us", "ns"):
        # A row in a coarser unit would land in January 1970, with no other row in the years after it.
        least = float(LEAST_EPOCH_SECONDS * EPOCH_UNITS[unit])
        in_range &= ~number.is_between(1e9, least / 50) | number.is_between(least / 50, least).any()
    time = pl.when(in_range).then(micros + (_EXCEL_EPOCH if unit == "excel" else 0))
    return numbers.to_frame().select(time=time, local=pl.lit(unit == "excel"))


def _numeric_format(cells: pl.Series) -> str | None:
    """What a column of numbers counts, by their size. None for a column of anything else."""
    if cells.dtype.is_temporal():
        return None
    sample = cells.drop_nulls()
    sample = sample.gather_every(len(sample) // 500 + 1)
    numbers = _as_numbers(sample).drop_nulls()
    if 2 * len(numbers) <= len(sample):
        return None
    ordered = sorted(abs(number) for number in numbers.to_list())
    large = ordered[len(ordered) * 3 // 4]
    if (compact := _COMPACT.get(len(str(large)))) and all(str(end)[:2] in ("19", "20") for end in (ordered[0], large)):
        dates = _from_pattern(numbers.cast(pl.String), compact)["time"]
        if dates.null_count() <= len(dates) // 50:
            return compact
    if large >= LEAST_EPOCH_SECONDS:
        return epoch_unit(large)
    if _EXCEL_DAYS[0] <= ordered[0] and large <= _EXCEL_DAYS[1]:
        raise OffbeatError(
            f"the time {quoted(sample[0])} could be a spreadsheet's day number or a count: "
            "say --time-format excel or --time-format index"
        )
    if any(number % 1 for number in ordered):
        raise OffbeatError(f"times such as {large:g} are too small to be dates; if seconds, say --time-format s")
    return INDEX
