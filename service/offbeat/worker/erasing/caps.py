"""Caps on the tables that would otherwise only grow."""

from collections.abc import Iterator
from contextlib import suppress
from functools import partial

from offbeat.store.database import Transaction
from offbeat.worker.erasing.steps import BusyError, step
from offbeat.worker.worker import Worker

KEPT_DAYS = 30
MOST_IN_OUTBOX = 1_000_000

_ROWS_A_STEP = 1000


def trim_tables(worker: Worker) -> Iterator[None]:
    if 0 in worker.leases:  # One worker is enough.
        for query in ("trim_outbox", "trim_deliveries", "trim_strays"):
            with suppress(BusyError):
                while step(worker.engine, partial(_trim, query=query)):
                    yield


def _trim(tx: Transaction, query: str) -> bool:
    """Whether more may be left."""
    return bool(tx.row(query, most=_ROWS_A_STEP, days=KEPT_DAYS, cap=MOST_IN_OUTBOX).rows == _ROWS_A_STEP)
