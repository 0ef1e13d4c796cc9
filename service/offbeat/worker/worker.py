"""One worker: its leases, its models, and a method for each job. `schedule` decides when they run."""

import logging
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress

import numpy as np
import psycopg
from sqlalchemy import Engine

from offbeat.settings import Settings
from offbeat.store import leases
from offbeat.store.database import DATABASE_ERRORS, Transaction, signed, transaction
from offbeat.store.leases import LeaseLostError, Leases, WorkerKind, fence
from offbeat.units import MINUTE
from offbeat.worker.buckets import close_buckets
from offbeat.worker.faults import Quarantine, complain, is_everyones
from offbeat.worker.fleet import Fleet
from offbeat.worker.housekeeping import Round, fold_due, retire, vacuum_inbox
from offbeat.worker.learn import learn_next
from offbeat.worker.policies import find_stale
from offbeat.worker.rhythms import Rhythms
from offbeat.worker.tick import Ticked, tick
from offbeat.worker.turns import take_next_turn

_CATCH_UPS_A_ROUND = 20
_BACKLOG_BELOW = MINUTE
SECONDS_FOR_FITS = {"resident": 0.25, "once": 30, "import": 30}  # In a tick, while alerts wait.

log = logging.getLogger(__name__)


class Worker:
    """`use`, `catch_up` and `tidy` must share a thread. Each of the other jobs may have its own."""

    def __init__(self, engine: Engine, settings: Settings, kind: WorkerKind) -> None:
        self.settings = settings
        self.kind = kind
        self.leases: Leases = {}
        self.fleet = Fleet(settings)
        self.rhythms = Rhythms()
        self._ticked_at = time.monotonic()
        self.tick_seconds = 0.0
        self._rules_checked: Leases = {}
        self.quarantine = Quarantine()
        self._round = Round(self.quarantine)
        with transaction(engine) as tx:
            self.id = leases.register_worker(tx, kind, settings.rules_digest)
        self._unsigned_engine = engine
        self.engine = signed(engine, self.id, tx.era)

    def beat(self) -> None:
        with transaction(self.engine) as tx:
            leases.beat(
                tx,
                self.id,
                self.kind,
                self.settings.rules_digest,
                time.monotonic() - self._ticked_at,
                self.tick_seconds,
            )

    def rebalance(self) -> None:
        with self.fleet.lock:
            with transaction(self.engine) as tx:
                held = leases.rebalance(tx, self.id, self.kind)
            if lost := [shard for shard, epoch in self.leases.items() if held.get(shard) != epoch]:
                rows = self.fleet.held_rows()
                self.fleet.drop(rows[np.isin(self.fleet.members["shard"][rows], lost)])
            self.leases = held

    def tick(self) -> Ticked:
        started = time.monotonic()
        ticked = self._tick_or_hand_to_catch_up()
        self._ticked_at = time.monotonic()
        if any(ticked):
            self.tick_seconds = self._ticked_at - started
        return ticked

    def _tick_or_hand_to_catch_up(self) -> Ticked:
        """One series can fail the tick for all. Catch-up is far slower, but it takes each series apart."""
        for is_second_try in (False, True):
            try:
                return self._tick(loads_models=True)
            except Exception as error:
                if is_everyones(error) or isinstance(error, (psycopg.OperationalError, MemoryError)):
                    raise  # Such as a time-out or a deadlock, which no series is to blame for.
                if is_second_try:
                    ticked = self._tick(loads_models=False)
                    complain("a tick failed twice, so its samples went to catch-up", error)
        return ticked

    def _tick(self, *, loads_models: bool) -> Ticked:
        with self._changing_models() as tx:
            seconds = SECONDS_FOR_FITS[self.kind]
            return tick(tx, self.fleet, self.rhythms, self.settings, self.leases, seconds, loads_models=loads_models)

    @contextmanager
    def _changing_models(self) -> Iterator[Transaction]:
        with self.fleet.lock:
            try:
                with transaction(self.engine) as tx:
                    yield tx
            except BaseException:
                self.fleet.clear()  # The models may have seen samples that the rollback put back in the inbox.
                raise

    def learn(self) -> bool:
        """Whether more may be waiting, as for the jobs below."""
        return learn_next(self.engine, self.fleet, self.quarantine)

    def use(self, settings: Settings) -> None:
        with self.fleet.lock:
            if (settings.rules_digest, settings.max_series) != (self.settings.rules_digest, self.settings.max_series):
                self.fleet.settings = settings
                self.fleet.clear()
                self._rules_checked = {}
            self.settings = settings
        self.beat()  # At once, so that no other process goes on catching up under the old rules.

    def catch_up(self, is_stopping: Callable[[], bool] = lambda: False) -> bool:
        held, turns = self.leases, 0
        while turns < _CATCH_UPS_A_ROUND and not is_stopping() and take_next_turn(self.engine, self.settings, held):
            turns += 1
        # An import may not have the service's rules, so it touches only what it must.
        return (self.kind != "import" and self._relearn_more(held)) or turns > 0

    def _relearn_more(self, held: Leases) -> bool:
        """Start on a few of the series whose results came from another rule or detector version, silent ones too."""
        if unchecked := [shard for shard, epoch in held.items() if self._rules_checked.get(shard) != epoch]:
            with transaction(self.engine) as tx:
                stale = np.fromiter(find_stale(tx, self.settings, unchecked), np.int64)
            if len(stale):
                with self.fleet.lock, transaction(self.engine) as tx:  # The lock, since a tick queues series too.
                    tx.run("queue_relearning", ids=stale)
                log.info("relearning %d series, as their rules or the detector have changed", len(stale))
        self._rules_checked = held
        with transaction(self.engine) as tx:
            return bool(tx.rows("start_relearning", shards=list(held), most=_CATCH_UPS_A_ROUND))

    def fold(self) -> bool:
        return fold_due(self.engine, self.leases, self.quarantine)

    def tidy(self) -> bool:
        """Until a page of series is done. A large fleet takes many calls to go round."""
        held = self.leases
        if (compacted := self._round.compact_next(self.engine, held)) is None:
            return True
        with transaction(self.engine) as tx:
            # While samples wait, a series that looks silent may not be.
            if tx.row("read_intake_horizon").horizon <= tx.now - _BACKLOG_BELOW:
                return False
        with self.fleet.lock, transaction(self.engine) as tx:
            fence(tx, held)
            retire(tx, self.fleet, compacted)
        return False

    def tidy_all(self) -> None:
        while self.fold() or self.tidy() or not self._round.is_complete:
            pass

    def close_buckets(self) -> bool:
        return close_buckets(self.engine, self.settings, self.leases, self.quarantine)

    def vacuum(self) -> None:
        vacuum_inbox(self.engine, self.leases)

    def close(self) -> None:
        """Hand everything back. Without the database this does nothing, and the leases run out by themselves."""
        with suppress(LeaseLostError, *DATABASE_ERRORS), self._changing_models() as tx:
            fence(tx, self.leases)
            self.rhythms.follow(tx, self.leases)
            self.rhythms.save(tx, everything=True)
        with suppress(*DATABASE_ERRORS), transaction(self._unsigned_engine) as tx:
            leases.stop_worker(tx, self.id)
