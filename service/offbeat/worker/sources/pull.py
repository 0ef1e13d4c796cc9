"""One poll: what to read, in windows that each commit with the cursor, so that it can be killed at any moment."""

import hashlib
import logging
import time
from collections.abc import Callable
from contextlib import AbstractContextManager
from dataclasses import replace

from offbeat.ingest.sources import Name, Reader, Samples, TimedOutError, TooMuchError
from offbeat.ingest.sources.database import parse_url
from offbeat.ingest.sources.reader import MOST_ROWS
from offbeat.settings import Settings
from offbeat.settings.sources import Source, Table
from offbeat.store.database import Transaction
from offbeat.store.sources import read_progress, save_progress
from offbeat.units import FAR_FUTURE, FAR_PAST, HOUR, MINUTE, SECOND
from offbeat.worker.sources.mirror import Mirror

# A transaction that stamped a row this long ago may still be about to commit.
_COMMIT_LAG = 10 * MINUTE
_MOST_BUCKETS = 4096

Writing = Callable[[], AbstractContextManager[Transaction]]

log = logging.getLogger(__name__)


class Pace:
    """How long a stretch to ask for at once. It grows while the source copes, and shrinks when it does not."""

    def __init__(self, source: Source) -> None:
        self._least = source.step.micros if source.step else SECOND
        self.span = 64 * source.step.micros if source.step else HOUR
        self._most = _MOST_BUCKETS * source.step.micros if source.step else FAR_FUTURE // 8
        self._timeout_seconds = source.timeout / SECOND

    def succeeded(self, span: int, seconds: float, samples: int) -> None:
        """It grows even after a slow answer: without an index, a short stretch is as slow as a long one."""
        growth = 4 if seconds < self._timeout_seconds / 8 and samples < MOST_ROWS // 8 else 1.5
        if samples < MOST_ROWS // 2:
            # Windows are whole buckets, so one that was rounded down still counts as a full span.
            self.span = min(max(self.span, int(growth * (span + self._least))), self._most)

    def failed(self, span: int) -> None:
        self.span = span // 4


def definition_of(source: Source, zone: str) -> int:
    """A digest of all that decides the samples. A new host or password for the same data changes nothing."""
    origin, first = source.origin, source.values[0]
    if isinstance(origin, Table):
        database = parse_url(source.url).database
        asked = (database, origin.name, origin.query, origin.time, origin.where, origin.by, origin.total)
        meaning: list[object] = [*asked, origin.column_timezone]
    else:
        meaning = [origin.promql]
    meaning += [(v.metric, v.sql, v.gaps, v.denominator, v.over_time) for v in source.values]
    meaning += [sorted(source.labels.items()), source.step and (source.step.every, zone)]
    meaning += [first.gaps == "hold" and source.hold_for, first.denominator and source.min_volume]
    return int.from_bytes(hashlib.blake2b(repr(meaning).encode(), digest_size=8).digest(), signed=True)


class Pull:
    def __init__(self, writing: Writing, reader: Reader, settings: Settings, pace: Pace, now: int) -> None:
        self._writing, self._reader, self._pace, self._now = writing, reader, pace, now
        self._source, self._grid = reader.source, reader.grid
        self._definition = definition_of(reader.source, reader.grid.zone)
        with writing() as tx:
            self._progress = read_progress(tx, self._source.name)
            self._mirror = Mirror(tx, settings, self._source, self._definition)
        self._is_redefined = self._progress.definition != self._definition

    def run(self) -> bool:
        """False if it must wait for the samples of an earlier definition to be stored, so as to take them back."""
        if self._is_redefined and self._mirror.has_series and self._has_samples_queued():
            return False
        due = self._reader.due(self._now)
        if (ready := self._reader.ready()) <= 0:
            return True
        closed = self._grid.floor(min(due, ready))
        self._begin(closed)
        if self._progress.is_backfilling:
            if self._read(self._progress.read_through, min(closed, self._progress.history_until)):
                self._read(self._progress.read_through, closed)
        else:
            self._read_changes(closed)
        if self._progress.newest_time == FAR_PAST:
            self._reader.warning = self._reader.warning or "it has given no samples; see `offbeat source check`"
        return True

    def _has_samples_queued(self) -> bool:
        with self._writing() as tx:
            last_arrival = tx.row("read_source", source=self._source.name).last_arrival
            return bool(tx.row("has_unscored", last_arrival=last_arrival).answer)

    def _begin(self, closed: int) -> None:
        """Go back for history, if the source is new or changed or asks for more. It is saved with the first window."""
        if not self._is_redefined and not self._source.backfill:
            return
        since = self._grid.floor(closed - max(self._reader.backfill(closed), self._grid.step.micros))
        old = self._progress
        if self._is_redefined:
            known = {
                "definition": self._definition,
                "newest_time": FAR_PAST,
                "changed_through": self._now - _COMMIT_LAG,
            }
            self._progress = replace(old, read_since=since, read_through=since, history_until=closed, **known)
        elif since < old.read_since and closed >= old.read_through:
            until = max(old.read_through, old.history_until)
            self._progress = replace(old, read_since=since, read_through=since, history_until=until)

    def _read_changes(self, closed: int) -> None:
        progress = self._progress
        # Raw rows may be written long after their time, as a day's figure is, so their cursor is the newest row.
        anchor = progress.read_through if self._source.step else min(progress.read_through, progress.newest_time + 1)
        start = self._grid.floor(max(anchor - self._source.lookback, progress.read_since))
        for stretch in self._reader.touched(progress.changed_through, progress.read_since, min(start, closed)):
            if not self._read(*stretch):
                return
        if self._read(start, closed) and closed >= progress.read_through:
            self._progress = replace(self._progress, changed_through=self._now - _COMMIT_LAG)
            with self._writing() as tx:
                save_progress(tx, self._source.name, self._progress)

    def _read(self, start: int, end: int) -> bool:
        """False if a load began meanwhile, which may have shown the table half filled."""
        while start < end:
            stop = min(max(self._grid.floor(min(start + self._pace.span, end)), self._grid.after(start)), end)
            began = time.monotonic()
            try:
                found = self._reader.read(start, stop, self._mirror.first_times)
            except (TimedOutError, TooMuchError) as error:
                self._pace.failed(stop - start)
                if isinstance(error, TimedOutError) or stop == self._grid.after(start):
                    raise
                continue
            self._pace.succeeded(stop - start, time.monotonic() - began, sum(len(s.times) for s in found.values()))
            if self._reader.ready() < stop:
                return False
            self._save(found, start, stop)
            start = stop
        return True

    def _save(self, found: dict[Name, Samples], start: int, stop: int) -> None:
        before = self._progress
        newest = max([before.newest_time, *(int(samples.times[-1]) for samples in found.values())])
        after = replace(before, read_through=max(before.read_through, stop), newest_time=newest)
        with self._writing() as tx:
            if self._is_redefined:  # Only now that it has been seen to work, so that a slip of the pen costs nothing.
                self._mirror.retract_outside(tx, before.read_since, before.history_until)
            self._mirror.write(tx, found, start, stop, before, retracts=self._reader.is_authoritative)
            save_progress(tx, self._source.name, after)
            if before.is_backfilling and not after.is_backfilling:
                tx.run("release_source_series", source=self._source.name, definition=self._definition)
                log.info("source %s has read its history: %d series", self._source.name, len(self._mirror.first_times))
        self._progress, self._is_redefined = after, False
