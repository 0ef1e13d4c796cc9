"""Keeping the tables small: finished days become chunks, ended series retire, and drained inboxes shrink."""

from contextlib import suppress
from functools import partial
from typing import Any

import numpy as np
from sqlalchemy import Engine

from offbeat.store.database import CONFLICTS, Transaction, query, transaction
from offbeat.store.incidents import announce_ends
from offbeat.store.leases import Leases, fence
from offbeat.store.packs import BLOCK_SERIES, fold
from offbeat.store.points import compact_days
from offbeat.worker.faults import Quarantine
from offbeat.worker.fleet import Fleet

MOST_REJECTED = 1_000_000
_SERIES_A_PAGE = 10_000
_DAYS_A_TURN = 50  # Catch-up shares this thread, and must not wait long.
_PACKS_A_TURN = 3000  # Or the days of fast series would together pass the 1 GB that Postgres allows a value.
_ROWS_A_FOLD = 2000
_PARTITION_BYTES = 1 << 20
_NOT_COMPACTED = "series {} is not compacted for now"
_NOT_FOLDED = f"the latest points of block {{}} (series ids divided by {BLOCK_SERIES}) are not folded for now"


class Round:
    """Visits a worker's series a page at a time, for days to compact."""

    def __init__(self, quarantine: Quarantine) -> None:
        self._quarantine = quarantine
        self._from_id = 0
        self._finished: list[tuple[int, int]] = []  # Series of the page, each with its oldest day.

    @property
    def is_complete(self) -> bool:
        return not self._from_id and not self._finished

    def compact_next(self, engine: Engine, leases: Leases) -> list[int] | None:
        """Returns the series of the page once they have nothing left to compact."""
        if not self._finished:
            with transaction(engine) as tx:
                page = self._look(tx, leases)
            failing = self._quarantine.held(_NOT_COMPACTED)
            self._finished = [row for row in page if row.day is not None and row.series_id not in failing]
            if not self._finished:
                self._from_id = page[-1].series_id + 1 if len(page) == _SERIES_A_PAGE else 0
                return [row.series_id for row in page]
        days, self._finished = dict(self._finished[:_DAYS_A_TURN]), self._finished[_DAYS_A_TURN:]
        self._quarantine.run(_NOT_COMPACTED, days, partial(self._compact, engine, leases, days))
        return None

    def _compact(self, engine: Engine, leases: Leases, days: dict[int, int], ids: list[int]) -> None:
        # A catch-up that began meanwhile is left alone, or if it began later still, one of the two is rolled back.
        with suppress(*CONFLICTS), transaction(engine, snapshot=True) as tx:
            fence(tx, leases)
            still = tx.rows("confirm_finished_days", ids=ids, days=[days[i] for i in ids], most_packs=_PACKS_A_TURN)
            compact_days(tx, [row.series_id for row in still], [row.day for row in still])
            # One series may have years to compact, and a look at the whole page for each day would cost far more.
            self._finished += [row for row in self._look(tx, leases, among=ids) if row.day is not None]

    def _look(self, tx: Transaction, leases: Leases, among: list[int] | None = None) -> list[Any]:
        page = {"shards": list(leases), "from_id": self._from_id, "most": _SERIES_A_PAGE}
        return tx.rows("find_finished_days", among=among, **page)


def fold_due(engine: Engine, leases: Leases, quarantine: Quarantine) -> bool:
    """Whether any block was due. Blocks cut across shards, so the shards' numbers only share out the work."""

    def fold_some(blocks: list[int]) -> None:
        with transaction(engine) as tx:
            fold(tx, blocks)

    with transaction(engine) as tx:
        due = tx.rows("list_due_blocks", shards=list(leases), but=list(quarantine.held(_NOT_FOLDED)), most=_ROWS_A_FOLD)
    quarantine.run(_NOT_FOLDED, [row.block for row in due], fold_some)
    return bool(due)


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
