"""What `offbeat delete` would delete."""

import time
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field

import numpy as np
from sqlalchemy import Engine

from offbeat.selectors import Selector
from offbeat.store.catch_ups import joined_arrivals
from offbeat.store.database import Transaction, transaction
from offbeat.store.leases import LeaseLostError
from offbeat.store.stored import pages_of
from offbeat.units import FAR_FUTURE, FAR_PAST
from offbeat.worker.worker import Worker

_SERIES_A_WAVE = 1000


@dataclass
class Plan:
    since: int
    until: int
    ids: list[int] = field(default_factory=list)
    derived: int = 0  # How many of them the selector did not name.
    samples: int = 0
    incidents: int = 0

    @property
    def is_whole(self) -> bool:
        return (self.since, self.until) == (FAR_PAST, FAR_FUTURE)


def waves_of(ids: list[int], size: int = _SERIES_A_WAVE) -> Iterator[list[int]]:
    return (ids[start : start + size] for start in range(0, len(ids), size))


def empty_inboxes(worker: Worker) -> None:
    """What has arrived so far is to be deleted too, so it is first put with its series. Catch-up is not awaited."""
    for _ in ("samples", "their rates"):
        with transaction(worker.engine) as tx:
            last_arrival = tx.row("read_last_arrival").arrival
        while _has_queued(worker.engine, last_arrival):
            with suppress(LeaseLostError):
                worker.rebalance()
                if not any(worker.tick()):
                    time.sleep(0.1)


def _has_queued(engine: Engine, last_arrival: int) -> bool:
    with transaction(engine) as tx:
        return bool(tx.row("has_queued", last_arrival=last_arrival).answer)


def make_plan(engine: Engine, selector: Selector, since: int, until: int) -> Plan | None:
    """None if no series matches."""
    plan, named = Plan(since, until), {series.id for page in pages_of(engine, selector) for series in page}
    if not named:
        return None
    for ids in waves_of(sorted(named | _made_of(engine, named, plan.is_whole))):
        with transaction(engine) as tx:
            for found in tx.rows("count_deletable", ids=ids, since=since, until=until):
                samples = found.samples + (_count_waiting(tx, found.id, since, until) if found.has_waiting else 0)
                if plan.is_whole or samples or found.has_summaries:
                    plan.ids.append(found.id)
                    plan.derived += found.id not in named
                    plan.samples += samples
                    plan.incidents += found.incidents
    return plan


def _made_of(engine: Engine, ids: set[int], is_whole: bool) -> set[int]:
    """The series made of nothing but these. For a range only rates, since buckets are worked out again."""
    found, newest, sources_among = set[int](), ids, Counter[int]()
    while newest:
        complete = set()
        for wave in waves_of(sorted(newest)):
            with transaction(engine) as tx:
                for made in tx.rows("list_made_of", ids=wave):
                    sources_among[made.id] += 1
                    if sources_among[made.id] == made.sources and (is_whole or made.derivation == "rate"):
                        complete.add(made.id)
        newest = complete - ids - found
        found |= newest
    return found


def _count_waiting(tx: Transaction, series_id: int, since: int, until: int) -> int:
    times = joined_arrivals(tx.rows("read_waiting", series_id=series_id, since=since, until=until))["time"]
    return int(np.count_nonzero((times >= since) & (times <= until)))
