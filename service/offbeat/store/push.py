"""Committing pushed requests. Those that arrive during one commit share the next."""

import logging
import queue
import threading
import time
from concurrent.futures import Future
from typing import NamedTuple

from sqlalchemy import Engine

from offbeat.ingest.wire.decoded import Decoded
from offbeat.settings import Settings
from offbeat.store.counts import Count
from offbeat.store.database import DATABASE_ERRORS, Transaction, explain, impatient, is_outage, transaction
from offbeat.store.directory import Directory
from offbeat.store.inbox import submit_together

MOST_BACKLOG = 100_000_000  # Samples: some 2.5 GB of packed inbox.

_SECONDS_BETWEEN_COUNTS = 2
_MOST_SAMPLES_A_COMMIT = 200_000

log = logging.getLogger(__name__)


class TryLaterError(Exception):
    """Nothing is wrong with the request. The message is for its sender, so it holds no detail of the database."""


class _Request(NamedTuple):
    decoded: Decoded
    settings: Settings
    accepted: Future[int]


class Committer:
    def __init__(self, engine: Engine, backlog: Count) -> None:
        # A wait for series that another transaction holds would stall every sender, so it ends in a retry.
        self._engine, self._backlog = impatient(engine, seconds=3), backlog
        self._waiting: queue.SimpleQueue[_Request | None] = queue.SimpleQueue()
        self._directory: tuple[Settings, Directory] | None = None
        self._is_full = False
        self._next_count = 0.0
        self._trouble: str | None = None
        self._thread = threading.Thread(target=self._run, name="commit", daemon=True)
        self._thread.start()

    def commit(self, decoded: Decoded, settings: Settings) -> Future[int]:
        """How many samples were accepted, known once they are committed."""
        request = _Request(decoded, settings, Future())
        request.accepted.set_running_or_notify_cancel()  # A sender that hangs up can't cancel its neighbours' commit.
        self._waiting.put(request)
        return request.accepted

    def close(self) -> None:
        self._waiting.put(None)

    def _run(self) -> None:
        while group := self._next_group():
            self._settle(group)

    def _next_group(self) -> list[_Request]:
        group, samples = [], 0
        while request := self._waiting.get():
            group.append(request)
            samples += len(request.decoded.batch.times)
            if self._waiting.empty() or samples >= _MOST_SAMPLES_A_COMMIT:
                return group
        self.close()  # For the next call, after what has been gathered.
        return group

    def _settle(self, group: list[_Request]) -> None:
        try:
            self._require_room()
            counts = self._write(group)
        except Exception as error:
            if len(group) > 1 and self._may_lie_with_one_request(error):
                for request in group:
                    self._settle([request])
            else:
                self._refuse(group, error)
        else:
            if self._trouble:
                log.info("taking pushed samples again")
            self._trouble = None
            for request, count in zip(group, counts, strict=True):
                request.accepted.set_result(count)

    @staticmethod
    def _may_lie_with_one_request(error: Exception) -> bool:
        """In an outage, trying each request in turn would only wait for it many times."""
        return not isinstance(error, TryLaterError) and not is_outage(error)

    def _refuse(self, group: list[_Request], error: Exception) -> None:
        has_no_room = isinstance(error, TryLaterError)
        trouble = str(error) if has_no_room else explain(error)
        if trouble != self._trouble and not (self._trouble and is_outage(error)):  # Its words change as it goes on.
            is_expected = has_no_room or isinstance(error, DATABASE_ERRORS)
            log.error("asking senders to try later: %s", trouble, exc_info=not is_expected)
        self._trouble = trouble
        told = trouble if has_no_room else "the database is not taking samples"
        for request in group:
            request.accepted.set_exception(TryLaterError(told))

    def _require_room(self) -> None:
        if time.monotonic() >= self._next_count:
            with transaction(self._engine) as tx:
                self._is_full = is_full(tx, self._backlog)
            self._next_count = time.monotonic() + _SECONDS_BETWEEN_COUNTS
        if self._is_full:
            raise TryLaterError(f"over {MOST_BACKLOG:,} samples wait to be scored; see `offbeat status`")

    def _write(self, group: list[_Request]) -> list[int]:
        settings = group[-1].settings
        held, self._directory = self._directory, None  # Put back only after a commit.
        directory = held[1] if held and held[0] is settings else Directory(settings)
        with transaction(self._engine) as tx:
            counts = _store(tx, directory, [request.decoded for request in group])
        self._directory = settings, directory
        return counts


def is_full(tx: Transaction, backlog: Count) -> bool:
    return bool(backlog.rows(tx)[0].samples > MOST_BACKLOG)


def _store(tx: Transaction, directory: Directory, requests: list[Decoded]) -> list[int]:
    if faults := [fault for request in requests for fault in request.faults.first]:
        metrics, reasons = map(list, zip(*faults, strict=True))
        tx.run("reject_unreadable", metrics=metrics, reasons=reasons)
    return submit_together(tx, directory, [batch for batch, _ in requests], tx.now, is_history=False)
