"""The tests' present. offbeat takes the time from its database, so each test's database starts at the same moment.

The weekday decides which season is learned, and a series' first time decides when it learns. Series that ended at the
real present would be different ones in every run.
"""

from datetime import UTC, datetime

from offbeat.units import to_micros

NOW = to_micros(datetime(2026, 4, 18, 12, 20, tzinfo=UTC))


def install_clock(admin):
    """Before migrating, so that the columns' defaults follow it too."""
    for name, volatility in (("now", "STABLE"), ("clock_timestamp", "VOLATILE")):
        admin.execute(f"ALTER FUNCTION pg_catalog.{name}() RENAME TO real_{name}")
        admin.execute(
            f"CREATE FUNCTION pg_catalog.{name}() RETURNS timestamptz LANGUAGE sql {volatility} PARALLEL SAFE"
            f" RETURN real_{name}() + coalesce(current_setting('clock.shift', true), '0')::interval"
        )


def start_clock(admin, database):
    """From NOW, it runs on at the real pace."""
    shift = NOW - to_micros(datetime.now(UTC))
    admin.execute(f"ALTER DATABASE {database} SET clock.shift = '{shift} microseconds'")
