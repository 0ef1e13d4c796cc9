"""Reading a table or a query: raw rows, or an aggregate for each bucket."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from datetime import date
from typing import Any
from zoneinfo import ZoneInfo

import numpy as np

from offbeat.ingest.grid import Grid, Times
from offbeat.ingest.sources.advice import advise, future_of
from offbeat.ingest.sources.database import Database
from offbeat.ingest.sources.dialects import Sqlite
from offbeat.ingest.sources.reader import NO_SAMPLES, Floats, Name, Reader, Samples, SourceError
from offbeat.ingest.sources.shaping import POOLED_BUCKETS, between, filled, over_time, pooled_ratio
from offbeat.ingest.sources.statements import Statements, bracketed
from offbeat.ingest.sources.time_columns import TimeColumn, time_column
from offbeat.runs import runs
from offbeat.settings.sources import Source, Table
from offbeat.units import DAY, FAR_FUTURE, FAR_PAST, HOUR, WEEK

_SPARSE_TIMES = 1000  # In four weeks. Hourly rows have fewer.
_MOST_TOUCHED_TIMES = 50_000
_MOST_STRETCHES = 20
_MOST_ROWS_AHEAD = 1000

# A group's labels, the times of its rows in order, and their cells: a row for each time, with None for NULL.
_Group = tuple[dict[str, str], Times, Any]


class TableReader(Reader):
    def __init__(self, source: Source, table: Table, grid: Grid) -> None:
        super().__init__(source, grid)
        self._table = table
        self._database = Database(source.url, source.timeout)
        self._statements = Statements(table, source.values, self._database.dialect)
        self._columns: dict[str, TimeColumn] = {}
        first = source.values[0]
        self._reads_rows = source.step is None or first.over_time is not None
        # How long a row goes on to affect samples, beyond its own bucket.
        self._reach = source.hold_for if first.gaps == "hold" else 0
        if first.denominator:
            self._reach = (POOLED_BUCKETS + 2) * grid.step.micros + HOUR

    def read(self, start: int, end: int, first_times: Mapping[Name, int]) -> dict[Name, Samples]:
        if (time := self._time()) is None:
            return {}
        rows = self._database.all_rows(self._statement(time, start, end))
        if self._reads_rows:
            found = self._from_rows(rows, time, start, end)
        else:
            found = self._from_buckets(rows, time, self._edges(start, end), first_times)
        return {name: own for name, samples in found if len((own := between(samples, start, end)).times)}

    def describe(self, start: int, end: int) -> str:
        time = self._time() or TimeColumn(self._database.dialect.quoted(self._table.time), "timestamptz")
        return self._statement(time, start, end)

    def _edges(self, start: int, end: int) -> Times:
        return self.grid.edges(start - self._reach, end)

    def _statement(self, time: TimeColumn, start: int, end: int) -> str:
        if self._reads_rows:
            margin = HOUR if time.is_ambiguous(start - self._reach) or time.is_ambiguous(end) else 0
            return self._statements.rows(time, start - self._reach - margin, end + margin)
        edges = self._edges(start, end).tolist()
        if self.grid.step.micros < DAY:  # Edges must rise, which those of a repeated hour do not.
            edges = sorted(edges, key=time.literal) if time.kind == "timestamp" else edges
        return self._statements.buckets(time, edges)

    def _from_rows(self, rows: Sequence[Any], time: TimeColumn, start: int, end: int) -> Iterator[tuple[Name, Samples]]:
        edges = self.grid.edges(start, end) if self.source.step else None
        for labels, times, cells in self._groups(rows, np.array([time.micros(row[0]) for row in rows], np.int64)):
            for place, value in enumerate(self.source.values):
                samples = self._without_repeats(_present(times, cells[:, place]))
                if value.over_time and edges is not None:
                    samples = over_time(samples, edges, value.over_time, self.source.hold_for)
                yield Name.of(value.metric, labels), samples

    def _without_repeats(self, samples: Samples) -> Samples:
        """Rows have no order, so only the greatest of several is the same at every read."""
        times, firsts = np.unique(samples.times, return_index=True)
        if len(times) == len(samples.times):
            return samples
        self.warning = "some rows share a time, and only the greatest value is kept; add by, or a step to combine them"
        return Samples(times, np.fmax.reduceat(samples.values, firsts))

    def _from_buckets(
        self, rows: Sequence[Any], time: TimeColumn, edges: Times, first_times: Mapping[Name, int]
    ) -> Iterator[tuple[Name, Samples]]:
        starts = edges[:-1]
        if time.kind == "timestamp" and self.grid.step.micros < DAY:
            is_ambiguous = np.array([time.is_ambiguous(edge) for edge in edges.tolist()])
            starts = starts[~(is_ambiguous[:-1] | is_ambiguous[1:])]  # The column cannot tell whose rows are whose.
        found: dict[Name, Samples] = dict.fromkeys(first_times, NO_SAMPLES)
        for labels, times, cells in self._groups(rows, edges[np.array([row[0] - 1 for row in rows], int)]):
            is_sure = np.isin(times, starts)
            times, cells = times[is_sure], cells[is_sure]
            for place, value in enumerate(self.source.values):
                samples = self._ratio(starts, times, cells) if value.denominator else _present(times, cells[:, place])
                found[Name.of(value.metric, labels)] = samples
        gaps = {value.metric: value.gaps for value in self.source.values}
        for name, samples in found.items():
            first_time = first_times.get(name, FAR_FUTURE)
            yield name, filled(samples, starts, gaps[name.metric], first_time, self.source.hold_for)

    def _ratio(self, starts: Times, times: Times, cells: Any) -> Samples:
        sums = np.zeros((len(starts), 2))
        sums[np.searchsorted(starts, times)] = _numbers(np.where(np.equal(cells, np.array(None)), 0, cells))
        samples = pooled_ratio(starts, sums[:, 0], sums[:, 1], self.source.min_volume)
        if not len(samples.times) and sums[:, 1].any():
            least = f"min_volume = {self.source.min_volume:g}"
            self.warning = f"a ratio is left out, as its denominator stays below {least} over {POOLED_BUCKETS} steps"
        return samples

    def _groups(self, rows: Sequence[Any], times: Times) -> Iterator[_Group]:
        if not rows:
            return
        by, (_, *columns) = self._table.by, zip(*rows, strict=True)
        numbers: dict[tuple[str | None, ...], int] = defaultdict(lambda: len(numbers))
        groups = zip(*columns[: len(by)], strict=True) if by else [()] * len(rows)
        row_numbers = np.fromiter(map(numbers.__getitem__, groups), np.int64)
        cells = np.column_stack([np.fromiter(column, object) for column in columns[len(by) :]])
        order = np.lexsort((times, row_numbers))
        for group, run in zip(numbers, runs(row_numbers[order]), strict=True):
            labels = {name: text for name, text in zip(by, group, strict=True) if text is not None}
            yield {**self.source.labels, **labels}, times[order[run]], cells[order[run]]

    def _time(self) -> TimeColumn | None:
        time = self._column(self._table.time)
        if time and time.is_date and self.source.step and self.source.step.micros % DAY:
            raise SourceError(f"{self._table.time} holds dates, so the step must be whole days")
        if time is None:
            self.warning = "there are no rows at all"
        return time

    def _column(self, name: str) -> TimeColumn | None:
        """None while the column is empty."""
        sql = self._database.dialect.quoted(name)
        if name not in self._columns and (rows := self._database.rows(self._statements.example(sql), 1)):
            if not isinstance(rows[0][0], date | str):  # A 0 for "never" would not show the unit.
                rows = self._database.rows(self._statements.largest(sql), 1)
            self._columns[name] = self._like(sql, rows[0][0])
        return self._columns.get(name)

    def _like(self, sql: str, example: object) -> TimeColumn:
        if isinstance(example, str) and not isinstance(self._database.dialect, Sqlite):
            example = None
        return time_column(sql, example, ZoneInfo(self._table.column_timezone), ZoneInfo(self.grid.zone))

    def ready(self) -> int:
        if not self._table.ready:
            return FAR_FUTURE
        rows = self._database.rows(f"SELECT * FROM {bracketed(self._table.ready)} AS ready", 2)
        if len(rows) > 1 or (rows and len(rows[0]) != 1):
            raise SourceError("the ready query must give one value: true or false, or the time loaded through")
        answer = rows[0][0] if rows else None
        if answer in (None, False, True):
            return FAR_FUTURE if answer else FAR_PAST
        column = self._like("the answer of the ready query", answer)
        # A date names the last day that is in.
        if column.is_date:
            return column.micros(date.fromordinal(date.fromisoformat(str(answer)).toordinal() + 1))
        return column.micros(answer)

    def backfill(self, due: int) -> int:
        if self.source.backfill or (time := self._time()) is None:
            return super().backfill(due)
        recent = self._database.rows(self._statements.times(time, due - 4 * WEEK, due), _SPARSE_TIMES)
        return 3 * 366 * DAY if len(recent) < _SPARSE_TIMES else 4 * WEEK

    def touched(self, changed_after: int, start: int, end: int) -> list[tuple[int, int]]:
        if not self._table.changed or not (time := self._time()) or not (changed := self._column(self._table.changed)):
            return []
        after = changed_after - (DAY if changed.is_date else HOUR if changed.is_ambiguous(changed_after) else 0)

        def select(columns: str) -> list[int]:
            sql = self._statements.changed(columns, time, start, end, changed, after)
            return [time.micros(cell) for row in self._database.rows(sql, _MOST_TOUCHED_TIMES) for cell in row]

        times = np.sort(select(f"DISTINCT {time.sql}"))
        if not len(times):
            return []
        if len(times) == _MOST_TOUCHED_TIMES:
            firsts, lasts = np.array([select(f"min({time.sql}), max({time.sql})")]).T
        else:
            # Cut at the widest gaps only, since each stretch costs a query.
            gaps = np.diff(times)
            cuts = np.sort(np.argsort(gaps)[-_MOST_STRETCHES + 1 :])
            cuts = cuts[gaps[cuts] > self.grid.step.micros + self._reach]
            firsts, lasts = times[np.append(0, cuts + 1)], times[np.append(cuts, -1)]
        return [
            (max(self.grid.floor(first), start), min(self.grid.after(last + self._reach), end))
            for first, last in zip(firsts.tolist(), lasts.tolist(), strict=True)
        ]

    def times_ahead(self, now: int) -> list[int]:
        if not (time := self._column(self._table.time)):
            return []
        sql = self._statements.latest(time, *future_of(now))
        return [time.micros(row[0]) for row in self._database.rows(sql, _MOST_ROWS_AHEAD)]

    def advice(self, now: int) -> list[str]:
        names = filter(None, (self._table.time, self._table.changed))
        columns = {name: column for name in names if (column := self._column(name))}
        return list(advise(self._database, self._statements, self._table, columns, now))

    def abort(self) -> None:
        self._database.abort()


def _present(times: Times, cells: Any) -> Samples:
    """NULL is no sample. NaN is one, if an unusable one."""
    is_present = np.not_equal(cells, np.array(None))
    return Samples(times[is_present], _numbers(cells[is_present]))


def _numbers(cells: Any) -> Floats:
    try:
        return np.asarray(cells, np.float64)
    except (TypeError, ValueError):
        raise SourceError("a value is not a number; convert it, as in extract(epoch FROM duration)") from None
