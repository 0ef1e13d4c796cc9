"""What a worker does about work that fails: it says so once, and lets nothing else suffer."""

import logging
import threading
import time
from collections.abc import Callable, Iterable, Iterator, Set
from contextlib import contextmanager
from itertools import takewhile
from typing import Any, TypeVar

from offbeat.errors import OffbeatError
from offbeat.store.database import CONFLICTS, DATABASE_ERRORS, ReplacedError, Transaction, explain, is_outage
from offbeat.store.leases import LeaseLostError

HEARTBEAT = "heartbeat"

_SECONDS_OF_CALM = 3  # A full disk may take a heartbeat between two ticks that it refuses.
_SECONDS_BETWEEN_CAUSES = 60
_SECONDS_SET_ASIDE = 600

Id = TypeVar("Id")

log = logging.getLogger(__name__)


def is_everyones(error: Exception) -> bool:
    """Whether a failure is no fault of the series that was being worked on."""
    return isinstance(error, LeaseLostError) or is_outage(error)


def complain(what: str, error: Exception) -> None:
    log.error("%s: %s", what, explain(error), exc_info=not isinstance(error, (OffbeatError, *DATABASE_ERRORS)))


class FaultLog:
    """A line when a job fails, and one when it works again. An outage is one fault, however many jobs meet it."""

    def __init__(self) -> None:
        self.is_database_replaced = False
        self._lock = threading.Lock()
        self._faults: dict[str, str] = {}
        self._outage: str | None = None
        self._began_at = self._told_at = self._failed_at = self._ended_at = -float("inf")

    @contextmanager
    def watching(self, job: str) -> Iterator[None]:
        started = time.monotonic()
        try:
            yield
        except LeaseLostError:
            pass  # The next rebalance sets it right.
        except Exception as error:
            self.is_database_replaced |= isinstance(error, ReplacedError)
            if is_outage(error):
                self._note_outage(explain(error), started)
            elif self._faults.get(job) != explain(error):
                self._faults[job] = explain(error)
                complain(f"{job} failed, and will be tried again", error)
        else:
            if self._faults.pop(job, None):
                log.info("%s works again", job)
            if job == HEARTBEAT:  # It always writes, whereas another job may have had nothing to do.
                self._note_write(started)

    def _note_outage(self, cause: str, started: float) -> None:
        with self._lock:
            if started < self._ended_at:
                return  # It has been waiting on a connection of the outage that is over.
            self._failed_at = now = time.monotonic()
            if self._outage is None:
                log.error("the database is out of service, and all work waits for it: %s", cause)
                self._outage, self._began_at, self._told_at = cause, started, now
            elif cause != self._outage and now - self._told_at > _SECONDS_BETWEEN_CAUSES:
                log.error("the database is still out of service: %s", cause)
                self._outage, self._told_at = cause, now

    def _note_write(self, started: float) -> None:
        with self._lock:
            if self._outage is not None and started - self._failed_at > _SECONDS_OF_CALM:
                log.info("the database is back, after about %d s", started - self._began_at)
                self._outage, self._ended_at = None, started


class Quarantine:
    """Keeps what a job fails on from holding up the rest. It is tried again after ten minutes.

    Each job is known by its complaint, which has a {} for the id, and must keep to one thread at a time.
    """

    def __init__(self) -> None:
        self._until: dict[str, dict[Any, float]] = {}

    def held(self, complaint: str) -> Set[Any]:
        until = self._until.setdefault(complaint, {})
        for freed in list(takewhile(lambda one: until[one] <= time.monotonic(), until)):
            del until[freed]
        return until.keys()

    def run(self, complaint: str, ids: Iterable[Id], work: Callable[[list[Id]], object]) -> bool:
        """Whether `work` returned True for any part of the ids. It must leave no trace when it fails."""
        held = self.held(complaint)
        if not (free := [one for one in ids if one not in held]):
            return False
        try:
            return work(free) is True
        except Exception as error:
            if is_everyones(error) or isinstance(error, CONFLICTS):
                raise
            if len(free) == 1:
                self._until[complaint][free[0]] = time.monotonic() + _SECONDS_SET_ASIDE
                complain(complaint.format(free[0]), error)
                return False
        half = len(free) // 2
        return self.run(complaint, free[:half], work) | self.run(complaint, free[half:], work)

    def run_within(self, tx: Transaction, complaint: str, one: Id, work: Callable[[], object]) -> bool:
        """For one id, as part of a transaction that goes on if it fails. Whether it worked."""

        def attempt(_: object) -> bool:
            with tx.savepoint():
                work()
            return True

        return self.run(complaint, [one], attempt)
