"""The ways in which a column can hold a time, and how offbeat's times are written to compare with it."""

from dataclasses import dataclass
from datetime import UTC, date, datetime, time, tzinfo
from decimal import Decimal
from typing import Any, Literal

from offbeat.ingest.sources.reader import SourceError
from offbeat.units import EPOCH_UNITS, LEAST_EPOCH_SECONDS, SECOND, epoch_unit, to_datetime, to_micros


@dataclass(frozen=True)
class TimeColumn:
    """The column stands bare in comparisons, where it can, so that its index serves."""

    sql: str
    kind: Literal["timestamptz", "timestamp", "numeric"]
    zone: tzinfo = UTC  # Of a timestamp.
    is_date: bool = False
    is_text: bool = False
    units_a_second: int = 1  # Of a number.

    def literal(self, micros: int) -> str:
        if self.kind == "numeric":
            return str(micros * self.units_a_second // SECOND)
        moment = to_datetime(micros).astimezone(self.zone)
        moment = moment if self.kind == "timestamptz" else moment.replace(tzinfo=None)
        text = f"'{moment.isoformat(' ', 'milliseconds' if self.is_text else 'auto')}'"
        return f"TIMESTAMP {text}" if self.is_date and not self.is_text else text

    def micros(self, cell: Any) -> int:
        if self.kind == "timestamptz":
            return to_micros(cell)
        if self.kind == "numeric":
            return round(Decimal(cell) * SECOND / self.units_a_second)
        moment = datetime.fromisoformat(cell) if isinstance(cell, str) else cell
        moment = moment if isinstance(moment, datetime) else datetime.combine(moment, time())
        return to_micros(moment if moment.tzinfo else moment.replace(tzinfo=self.zone))

    def is_ambiguous(self, micros: int) -> bool:
        """Whether the column writes another moment the same way, as clocks are put back."""
        moment = to_datetime(micros).astimezone(self.zone)
        return moment.replace(fold=0).utcoffset() != moment.replace(fold=1).utcoffset()


def time_column(sql: str, example: object, zone: tzinfo, zone_of_dates: tzinfo) -> TimeColumn:
    """The kind of column that holds `example`. Text is taken as SQLite keeps times.

    >>> time_column("at", 1_700_000_000_000, UTC, UTC).literal(5 * SECOND)
    '5000'
    """
    if isinstance(example, datetime):
        return TimeColumn(sql, "timestamptz") if example.tzinfo else TimeColumn(sql, "timestamp", zone)
    if isinstance(example, date):
        return TimeColumn(sql, "timestamp", zone_of_dates, is_date=True)
    if isinstance(example, str) and (moment := _iso_time(example)):
        is_date = len(example) == len("2024-01-31")
        zone = zone_of_dates if is_date else UTC if moment.tzinfo else zone
        return TimeColumn(f"strftime('%Y-%m-%d %H:%M:%f', {sql})", "timestamp", zone, is_date, is_text=True)
    # A smaller number is a counter, or a date such as 20240131.
    if isinstance(example, int | float | Decimal) and LEAST_EPOCH_SECONDS <= float(example) < 1e20:
        return TimeColumn(sql, "numeric", units_a_second=EPOCH_UNITS[epoch_unit(float(example))])
    raise SourceError(f"{sql} is not a timestamp, a date or a Unix time; convert it in a query")


def _iso_time(text: str) -> datetime | None:
    try:
        return datetime.fromisoformat(text) if text[4:5] == "-" else None
    except ValueError:
        return None
