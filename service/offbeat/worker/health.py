"""Whether samples are being scored, judged from the database alone, so that any process can tell."""

from typing import Any

from offbeat.store.database import Transaction
from offbeat.store.leases import LEASE_SECONDS
from offbeat.units import MINUTE, SECOND, describe_duration

MOST_LAG = 5 * MINUTE
# A tick takes a second or so. Restoring a large fleet in one takes the longest.
_MOST_TICK = 2 * MINUTE


def is_alive(worker: Any) -> bool:
    return not worker.has_stopped and worker.since_seen < LEASE_SECONDS * SECOND


def worker_problem(tx: Transaction) -> str | None:
    workers = tx.rows("list_workers")
    if not workers:
        return "no worker has run; start `offbeat up` or `offbeat worker`"
    alive = [worker for worker in workers if is_alive(worker)]
    if stuck := [worker for worker in alive if worker.since_tick > _MOST_TICK]:
        return f"worker {stuck[0].name} has not finished a tick for {describe_duration(stuck[0].since_tick)}"
    # Between runs of `worker --once`, no worker is as it should be. Only the backlog can tell that they have ceased.
    if alive or (workers[0].kind == "once" and workers[0].has_stopped):
        return None
    return f"no worker is running; the last was seen {describe_duration(workers[0].since_seen)} ago"


def backlog_problem(backlog: Any) -> str | None:
    return f"a sample has waited {describe_duration(backlog.age)} to be scored" if backlog.age > MOST_LAG else None
