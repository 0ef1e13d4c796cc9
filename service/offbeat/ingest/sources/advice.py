"""What about a table could make a source slow, or wrong without any error."""

from collections.abc import Iterator, Mapping

from offbeat.ingest.sources.database import Database
from offbeat.ingest.sources.dialects import Postgres
from offbeat.ingest.sources.reader import SourceError
from offbeat.ingest.sources.statements import Statements
from offbeat.ingest.sources.time_columns import TimeColumn
from offbeat.settings.sources import Table
from offbeat.units import DAY, HOUR, MINUTE, describe_duration


def advise(
    database: Database, statements: Statements, table: Table, columns: Mapping[str, TimeColumn], now: int
) -> Iterator[str]:
    """`columns` are those of `time` and `changed`, unless they are empty."""
    if isinstance(database.dialect, Postgres) and _hides_rows(database, statements, table):
        yield "row-level security applies to this login, so rows may be left out without any error"
    for name, column in columns.items():
        if not _is_indexed(database, statements, table, name, column, now):
            yield f"no index serves {name}, so each read goes through the whole table"
    if time := columns.get(table.time):
        if time.kind == "timestamp" and not time.is_date and table.column_timezone == "UTC":
            newest = database.rows(statements.extent(time, now - DAY, now + DAY))[0][1]
            age = newest and now - time.micros(newest)
            hint = f", which makes its newest row {describe_duration(age)} old" if age and age > 0 else ""
            yield f"{table.time} is read as UTC{hint}; if it holds local times, set column_timezone"
        if ahead := database.rows(statements.extent(time, *future_of(now)))[0][0]:
            yield f"rows dated in the future are left out until their time comes: {ahead:,} of them"


def future_of(now: int) -> tuple[int, int]:
    """Too far ahead for a fast clock to explain, and as far as nanoseconds reach."""
    return now + 10 * MINUTE, now + 200 * 365 * DAY


def _hides_rows(database: Database, statements: Statements, table: Table) -> bool:
    """With row security off, Postgres refuses a query that a policy would filter, through views too."""
    explain = "EXPLAIN " + statements.example(database.dialect.quoted(table.time))
    try:
        database.rows(explain, settings=["SET LOCAL row_security = off"])
    except SourceError:
        database.rows(explain)  # Any other cause fails here too.
        return True
    return False


def _is_indexed(
    database: Database, statements: Statements, table: Table, name: str, column: TimeColumn, now: int
) -> bool:
    if isinstance(database.dialect, Postgres):
        # The planner also knows about views, partitions and the tables behind a query.
        plan = database.rows(statements.plan(column, now - HOUR, now), settings=["SET LOCAL enable_seqscan = off"])
        lines = [row[0] for row in plan if ">=" in row[0]]
        return not lines or any("Index Cond" in line for line in lines)
    if column.is_text or not table.name:
        return not column.is_text
    schema, _, bare = table.name.rpartition(".")
    return name in database.indexed_columns(bare, schema or None)
