"""The SQL that a source sends. Names are quoted; the user's SQL stands in brackets, which no comment can swallow."""

import re
from collections.abc import Sequence

from offbeat.ingest.sources.dialects import Dialect
from offbeat.ingest.sources.time_columns import TimeColumn
from offbeat.settings.source_values import Value
from offbeat.settings.sources import Table

NO_GROUP = "(none)"  # Stands for NULL and for '', since a series without the label is the total.


def bracketed(sql: str) -> str:
    return f"({sql}\n)" if re.search(r"--|#", sql) else f"({sql})"


class Statements:
    def __init__(self, table: Table, values: Sequence[Value], dialect: Dialect) -> None:
        self._table, self._dialect = table, dialect
        if table.name:
            self._from = "FROM " + ".".join(map(dialect.quoted, table.name.split(".", 1)))
        else:
            self._from = f"FROM {bracketed(str(table.query))} AS source"
        self._groups = [f"coalesce(nullif({dialect.as_text(dialect.quoted(by))}, ''), '{NO_GROUP}')" for by in table.by]
        self._values = [self._expression(sql) for value in values for sql in (value.sql, value.denominator) if sql]

    def _expression(self, sql: str) -> str:
        return self._dialect.quoted(sql) if re.fullmatch(r"[^\W\d]\w*", sql) else bracketed(sql)

    def example(self, column: str) -> str:
        return f"SELECT {column} {self._from} WHERE {column} IS NOT NULL"

    def largest(self, column: str) -> str:
        return f"SELECT max({column}) {self._from}"

    def rows(self, time: TimeColumn, start: int, end: int) -> str:
        """Time, groups and values."""
        return f"SELECT {', '.join([time.sql, *self._groups, *self._values])}\n{self._chosen(time, start, end)}"

    def buckets(self, time: TimeColumn, edges: Sequence[int]) -> str:
        """Bucket number, groups and values. The total has NULL for each group, and is of the same moment as they."""
        number = self._dialect.bucket_number(time.sql, [time.literal(edge) for edge in edges], time.kind)

        def select(groups: list[str], keys: int) -> str:
            columns = ",\n       ".join([number, *groups, *self._values])
            places = ", ".join(str(place + 1) for place in range(keys))
            return f"SELECT {columns}\n{self._chosen(time, edges[0], edges[-1])}\nGROUP BY {places}"

        total = [select(["NULL"] * len(self._groups), 1)] if self._table.total else []
        return "\nUNION ALL\n".join([select(self._groups, 1 + len(self._groups)), *total])

    def times(self, time: TimeColumn, start: int, end: int) -> str:
        return f"SELECT DISTINCT {time.sql} {self._chosen(time, start, end)}"

    def latest(self, time: TimeColumn, start: int, end: int) -> str:
        return f"SELECT {time.sql} {self._chosen(time, start, end)} ORDER BY 1 DESC"

    def extent(self, time: TimeColumn, start: int, end: int) -> str:
        return f"SELECT count(*), max({time.sql}) {self._chosen(time, start, end)}"

    def changed(self, columns: str, time: TimeColumn, start: int, end: int, changed: TimeColumn, after: int) -> str:
        """Without `where`, since a row's change may be that it no longer counts."""
        is_changed = f"{changed.sql} >= {changed.literal(after)}"
        return f"SELECT {columns} {self._from} WHERE {is_changed} AND {_within(time, start, end)}"

    def plan(self, time: TimeColumn, start: int, end: int) -> str:
        return f"EXPLAIN SELECT {time.sql} {self._from} WHERE {_within(time, start, end)}"

    def _chosen(self, time: TimeColumn, start: int, end: int) -> str:
        where = f" AND {bracketed(self._table.where)}" if self._table.where else ""
        return f"{self._from}\nWHERE {_within(time, start, end)}{where}"


def _within(time: TimeColumn, start: int, end: int) -> str:
    return f"{time.sql} >= {time.literal(start)} AND {time.sql} < {time.literal(end)}"
