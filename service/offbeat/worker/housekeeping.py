"""Keeping the tables small: finished days become chunks, ended series retire, and drained inboxes shrink."""

from contextlib import suppress

import numpy as np
from psycopg.errors import DeadlockDetected, SerializationFailure
from sqlalchemy import Engine

from offbeat.store.database import Transaction, query, transaction
from offbeat.store.incidents import announce_ends
from offbeat.store.leases import Leases, fence
from offbeat.store.points import read_points, replace_points
from offbeat.units import DAY
from offbeat.worker.fleet import Fleet

MOST_REJECTED = 1_000_000
_SERIES_A_PAGE = 1000
_DAYS_A_TURN = 100  # Catch-up shares this thread, and must not wait long.
_PARTITION_BYTES = 1 << 20


def compact_next(engine: Engine, leases: Leases, from_id: int) -> tuple[list[int], int | None]:
    """Compact a day of each series on a page. Returns the series it is done with, and where to go on, if anywhere."""
    with transaction(engine) as tx:
        page = tx.rows("find_finished_days", shards=list(leases), from_id=from_id, most=_SERIES_A_PAGE)
    finished = [row for row in page if row.day is not None][:_DAYS_A_TURN]
    for series_id, shard, day in finished:
        # Catch-up in another process may rewrite the day meanwhile, and then its version stands.
        with suppress(SerializationFailure, DeadlockDetected), transaction(engine, snapshot=True) as tx:
            fence(tx, {shard: leases[shard]})
            end = day + DAY
            replace_points(tx, series_id, day, end, read_points(tx, series_id, day, end - 1), rows_since=end)
    if finished:
        return [], int(finished[0].series_id)  # It may have more.
    return [row.series_id for row in page], page[-1].series_id + 1 if len(page) == _SERIES_A_PAGE else None


def retire(tx: Transaction, fleet: Fleet, candidates: list[int]) -> None:
    """Free the models of series that have ended, and close what they left open. A new sample brings one back."""
    if retired := [row.id for row in tx.rows("retire_series", ids=candidates)]:
        fleet.drop(fleet.rows_of(np.array(retired)))
        announce_ends(tx, tx.rows("end_incidents_of", ids=retired, ending="series retired"))


def vacuum_inbox(engine: Engine, leases: Leases) -> None:
    """Every tick reads the partitions whole, and autovacuum comes too seldom for the rate at which they turn over."""
    with transaction(engine) as tx:
        tx.run("trim_rejected", most=MOST_REJECTED)
        bloated = tx.rows("find_bloated_partitions", shards=list(leases), most_bytes=_PARTITION_BYTES)
    with engine.connect().execution_options(isolation_level="AUTOCOMMIT") as connection:
        for shard, is_empty in bloated:
            connection.exec_driver_sql(query("vacuum_and_truncate" if is_empty else "vacuum_partition", shard))
