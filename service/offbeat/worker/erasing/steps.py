"""Erasing goes in small transactions, which give way to everyone else."""

import random
import time
from collections.abc import Callable
from typing import TypeVar

from psycopg.errors import ForeignKeyViolation, LockNotAvailable
from sqlalchemy import Engine

from offbeat.errors import OffbeatError
from offbeat.store.database import CONFLICTS, Transaction, transaction

Result = TypeVar("Result")

DAYS_A_STEP = 200
EVENTS_A_STEP = 20_000

_LONGEST_PAUSE_SECONDS = 0.2


class BusyError(OffbeatError):
    """Others kept changing the same rows."""


def step(
    engine: Engine, work: Callable[[Transaction], Result], patience_seconds: float = 1, *, snapshot: bool = True
) -> Result:
    """One transaction, tried again while it collides with others."""
    gives_up_at = time.monotonic() + patience_seconds
    while True:
        try:
            with transaction(engine, snapshot=snapshot) as tx:
                tx.run("yield_to_others")
                return work(tx)
        except (*CONFLICTS, LockNotAvailable, ForeignKeyViolation) as error:
            if time.monotonic() > gives_up_at:
                raise BusyError(
                    "the series are in constant use, and only part of them is deleted; try again"
                ) from error
        time.sleep(random.uniform(0, _LONGEST_PAUSE_SECONDS))
