"""One source from poll to poll: its health, its one incident, and when it is due again."""

import logging
import threading
import time
import traceback
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from sqlalchemy import Engine

from offbeat.errors import OffbeatError
from offbeat.ingest.batch import series_key
from offbeat.ingest.sources import Reader, SourceError, open_reader, zone_of
from offbeat.settings import Settings
from offbeat.settings.sources import Source
from offbeat.store.database import DATABASE_ERRORS, Transaction, explain, is_outage, transaction
from offbeat.store.leases import LeaseLostError, Leases, fence
from offbeat.store.sources import close_incident, open_incident, read_progress, reject_rows_ahead
from offbeat.units import FAR_PAST, SECOND, describe_duration, to_datetime
from offbeat.worker.sources.pull import Pace, Pull, Writing

ALERT_METRIC = "offbeat_source"
FAILURES_BEFORE_ALERT = 3  # A restart of the user's database is no news.
_RETRY = 20 * SECOND
_MOST_SHARE_LOOKING_AHEAD = 0.001  # Of the time. Without an index, each look reads the whole table.

log = logging.getLogger(__name__)


class _StoppedError(Exception):
    """The source has changed, or the worker is ending."""


class Poller:
    def __init__(self, engine: Engine, source: Source, settings: Settings, *, will_retry: bool) -> None:
        self._engine, self._source, self._zone = engine, source, zone_of(source, settings)
        self._failures_before_alert = FAILURES_BEFORE_ALERT if will_retry else 1
        self._reader: Reader | None = None
        self._pace = Pace(source)
        self._stopped = threading.Event()
        self._last_fault: str | None = None
        self._look_ahead_at = FAR_PAST
        self.next_at = 0.0  # By the monotonic clock.

    def follows(self, source: Source, settings: Settings) -> bool:
        return (source, zone_of(source, settings)) == (self._source, self._zone)

    def stop(self) -> None:
        self._stopped.set()
        if reader := self._reader:
            reader.abort()

    def run(self, settings: Settings, lease: Leases) -> None:
        started, wait = time.monotonic(), SECOND
        try:
            with transaction(self._engine) as tx:
                now = tx.now
            wait = self.poll(settings, lease, now)
        except (LeaseLostError, _StoppedError):
            pass
        except DATABASE_ERRORS as error:  # Offbeat's own database, so there is nowhere to record it.
            if not is_outage(error):  # The worker tells of that, once for all.
                self._log_fault(f"database: {explain(error)}")
            wait = min(self._source.every, _RETRY)
        # A slow source gets a rest at least as long as its poll took, up to its interval.
        took = time.monotonic() - started
        self.next_at = max(started + wait / SECOND, time.monotonic() + min(took, wait / SECOND))

    def poll(self, settings: Settings, lease: Leases, now: int) -> int:
        """Read all that is due at `now`. Returns how long to wait for the next poll."""
        source = self._source

        @contextmanager
        def writing() -> Iterator[Transaction]:
            if self._stopped.is_set():
                raise _StoppedError
            with transaction(self._engine) as tx:
                fence(tx, lease)
                yield tx

        with writing() as tx:
            tx.run("add_source", source=source.name, now=now)
            if not self.next_at and (failures := tx.row("read_source", source=source.name).failures):
                self._pace.span >>= 2 * min(failures, 3)  # Or each `worker --once` would meet the same time-out.
        try:
            reader = self._reader = self._reader or open_reader(source, self._zone)
            reader.warning = None
            if not Pull(writing, reader, settings, self._pace, now).run():
                return SECOND
        except (LeaseLostError, _StoppedError, *DATABASE_ERRORS):
            raise
        except Exception as error:
            self._reader = None  # What it knew of the columns may be what is wrong.
            with writing() as tx:
                self._record_failure(tx, error, now)
            return min(source.every, _RETRY)
        with writing() as tx:
            self._record_success(tx, reader, now)
        if now >= self._look_ahead_at:
            self._count_rows_ahead(writing, reader, now)
        closes_at = reader.grid.after(now - source.delay) + source.delay
        return min(source.every, closes_at - now) if source.step else source.every

    def _count_rows_ahead(self, writing: Writing, reader: Reader, now: int) -> None:
        started, source = time.monotonic(), self._source
        with suppress(SourceError, ValueError):  # The poll has worked, and a stray row must not undo that.
            if times := reader.times_ahead(now):
                with writing() as tx:
                    reject_rows_ahead(tx, series_key(source.values[0].metric, source.labels), times)
        self._look_ahead_at = now + round((time.monotonic() - started) / _MOST_SHARE_LOOKING_AHEAD * SECOND)

    def _record_failure(self, tx: Transaction, error: Exception, now: int) -> None:
        name = self._source.name
        # Nobody has made sure that the words of an unforeseen error hold no secret.
        words = str(error) if isinstance(error, OffbeatError) else f"unexpected {type(error).__name__}"
        self._log_fault(words, None if isinstance(error, OffbeatError) else error)
        tx.run("record_source_failure", source=name, error=words, now=now)
        if tx.row("read_source", source=name).failures >= self._failures_before_alert:
            self._alert(tx, "source down", f"Source {name} is down: {words}", now)

    def _record_success(self, tx: Transaction, reader: Reader, now: int) -> None:
        source = self._source
        progress = read_progress(tx, source.name)
        read_through = max(progress.read_through, progress.history_until)
        has_read = read_through != FAR_PAST
        since = read_through if has_read else reader.due(tx.row("read_source", source=source.name).created_at)
        is_late = reader.due(now - source.late_after) > since
        state = {"is_waiting": reader.due(now) > since, "is_late": is_late, "warning": reader.warning}
        tx.run("record_source_success", source=source.name, now=now, **state)
        if self._last_fault:
            log.info("source %s works again", source.name)
            self._last_fault = None
        if is_late:
            extent = f"complete only until {to_datetime(since):%Y-%m-%d %H:%M} UTC" if has_read else "not complete"
            summary = f"Source {source.name} is late: its data is {extent}, {describe_duration(now - since)} behind"
            self._alert(tx, "source late", summary, now)
        else:
            close_incident(tx, source.name, "recovered", now)

    def _alert(self, tx: Transaction, kind: str, summary: str, now: int) -> None:
        # With the source's labels, so that it reaches the channel that the series' own alerts would.
        key = series_key(ALERT_METRIC, {**self._source.labels, "source": self._source.name})
        open_incident(tx, self._source.name, key, kind, summary, now)

    def _log_fault(self, words: str, unforeseen: Exception | None = None) -> None:
        if words != self._last_fault:
            self._last_fault = words
            place = "".join(traceback.format_tb(unforeseen.__traceback__)) if unforeseen else ""
            log.error(
                "source %s failed, and will be tried again: %s%s", self._source.name, words, place and f"\n{place}"
            )
