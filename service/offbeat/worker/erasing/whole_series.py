"""Deleting series altogether: their names are set free at once, and their rows go step by step."""

import time
from collections.abc import Iterator
from contextlib import suppress
from functools import partial

from sqlalchemy import Engine

from offbeat.store.database import Transaction, transaction
from offbeat.store.incidents import announce_ends
from offbeat.store.packs import take_points
from offbeat.units import FAR_FUTURE, FAR_PAST
from offbeat.worker.erasing.steps import DAYS_A_STEP, EVENTS_A_STEP, BusyError, step
from offbeat.worker.worker import Worker

_SERIES_A_STEP = 30
_SECONDS_BETWEEN_LOOKS = 0.05


def delete_series(engine: Engine, ids: list[int], patience_seconds: float) -> int:
    """Returns how many stay listed, without samples, until a worker has resolved their alerts."""
    with transaction(engine) as tx:
        tx.run("postpone_catch_ups", ids=ids)  # Or one of them would always be in the middle of a turn.
    deletion_id = step(engine, partial(_begin, ids=ids), patience_seconds, snapshot=False)
    for _ in _finish(engine, deletion_id, patience_seconds):
        pass
    with transaction(engine) as tx:
        return len(tx.rows("list_undeleted", id=deletion_id))


def resume_deletions(worker: Worker) -> Iterator[None]:
    """Those that waited for alerts, or whose command was interrupted."""
    if 0 in worker.leases:  # One worker is enough.
        with transaction(worker.engine) as tx:
            unfinished = tx.rows("list_unfinished_deletions")
        for deletion in unfinished:
            with suppress(BusyError):
                yield from _finish(worker.engine, deletion.id, patience_seconds=1)


def _begin(tx: Transaction, ids: list[int]) -> int:
    tx.run("lock_catch_ups", ids=ids)  # Before their series, as a turn does.
    tx.run("order_deletions")
    return int(tx.row("begin_deletion", ids=ids).id)


def _finish(engine: Engine, deletion_id: int, patience_seconds: float) -> Iterator[None]:
    yield from _outlast_running_ticks(engine)
    with transaction(engine) as tx:
        left = [row.id for row in tx.rows("list_undeleted", id=deletion_id)]
    is_unfinished = False
    for start in range(0, len(left), _SERIES_A_STEP):
        ids = left[start : start + _SERIES_A_STEP]
        step(engine, partial(_clear_the_present, ids=ids), patience_seconds)
        while step(engine, partial(_clear_the_past, ids=ids), patience_seconds):
            yield
        is_unfinished |= step(engine, partial(_remove, ids=ids), patience_seconds) < len(ids)
        yield
    with transaction(engine) as tx:
        tx.run("end_deletion", id=deletion_id, is_unfinished=is_unfinished)


def _outlast_running_ticks(engine: Engine) -> Iterator[None]:
    """A tick that began before the deletion may still write points. Any later one drops the models first."""
    busy = None
    while True:
        with transaction(engine) as tx:
            if not (busy := [row.shard for row in tx.rows("list_busy_shards", shards=busy)]):
                return
        time.sleep(_SECONDS_BETWEEN_LOOKS)
        yield


def _clear_the_present(tx: Transaction, ids: list[int]) -> None:
    announce_ends(tx, tx.rows("dismiss_incidents_of", ids=ids))
    take_points(tx, ids, [FAR_PAST] * len(ids), [FAR_FUTURE] * len(ids))


def _clear_the_past(tx: Transaction, ids: list[int]) -> bool:
    return bool(tx.row("delete_some_rows_of", ids=ids, days=DAYS_A_STEP, events=EVENTS_A_STEP).has_more)


def _remove(tx: Transaction, ids: list[int]) -> int:
    """Returns how many could go. Whoever was told that one is firing must first hear that it is over."""
    silent = [row.id for row in tx.rows("list_series_with_nothing_to_tell", ids=ids)]
    tx.run("part_with_series", ids=silent)
    tx.run("delete_series", ids=silent)
    return len(silent)
