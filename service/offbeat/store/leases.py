"""Workers, and the leases by which they share the shards. All of it runs on the database's clock."""

import math
import os
import socket
from collections.abc import Mapping
from typing import Literal

from sqlalchemy import Engine

from offbeat.errors import OffbeatError
from offbeat.store.database import MOST_IDLE_SECONDS, Transaction, transaction

SHARD_COUNT = 16
LEASE_SECONDS = 8

WorkerKind = Literal["resident", "once", "import"]
Leases = Mapping[int, int]  # The epoch of each shard held.


class LeaseLostError(OffbeatError):
    """Another worker has taken a shard, so nothing may be committed to it."""


def register_worker(tx: Transaction, kind: WorkerKind, rules_digest: str) -> int:
    return int(tx.row("register_worker", name=_name(), kind=kind, rules_digest=rules_digest).id)


def beat(
    tx: Transaction, worker_id: int, kind: WorkerKind, rules_digest: str, seconds_since_tick: float, tick_seconds: float
) -> None:
    timing = {"seconds_since_tick": seconds_since_tick, "tick_seconds": tick_seconds}
    tx.run("beat", worker_id=worker_id, name=_name(), kind=kind, rules_digest=rules_digest, **timing)


def stop_worker(tx: Transaction, worker_id: int) -> None:
    tx.run("stop_worker", worker_id=worker_id, name=_name())


def end_frozen_transactions(engine: Engine, worker_id: int) -> None:
    """Those of other processes. Not a part of `rebalance`, which may wait for a tick that waits for their locks."""
    with transaction(engine) as tx:
        limits = {"lease_seconds": LEASE_SECONDS, "most_idle_seconds": MOST_IDLE_SECONDS}
        tx.run("end_frozen_transactions", worker_id=worker_id, **limits)


def _name() -> str:
    return f"{socket.gethostname()}:{os.getpid()}"


def rebalance(tx: Transaction, worker_id: int, kind: WorkerKind) -> Leases:
    """Take free shards or give some up, toward an even share."""
    held = tx.rows("read_leases", worker_id=worker_id)
    residents = [row.id for row in tx.rows("list_live_residents", lease_seconds=LEASE_SECONDS)]
    if kind != "resident":
        share = 0 if residents else SHARD_COUNT
    else:
        share = math.ceil((SHARD_COUNT - sum(other < worker_id for other in residents)) / len({*residents, worker_id}))
    if len(held) < share:
        tx.run("take_shards", worker_id=worker_id, most=share - len(held), lease_seconds=LEASE_SECONDS)
    elif len(held) > share:
        tx.run("give_up_shards", worker_id=worker_id, most=len(held) - share)
    return dict(held if len(held) == share else tx.rows("read_leases", worker_id=worker_id))


def fence(tx: Transaction, leases: Leases) -> None:
    """Fail unless the leases hold, and keep them from changing hands until the transaction ends."""
    if dict(tx.rows("lock_shards", shards=list(leases))) != leases:
        raise LeaseLostError("another worker has taken over some of this one's shards")
