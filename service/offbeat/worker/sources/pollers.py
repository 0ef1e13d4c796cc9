"""Which sources this worker polls, and when. Each poll has a thread to itself, so one that hangs delays no other."""

import logging
import threading
import time
import zlib
from typing import TYPE_CHECKING

from offbeat.settings import Settings
from offbeat.settings.sources import Source
from offbeat.store.database import transaction
from offbeat.store.leases import SHARD_COUNT, Leases, fence
from offbeat.store.sources import close_incident
from offbeat.worker.worker import Worker

if TYPE_CHECKING:
    from offbeat.worker.sources.poller import Poller

_SECONDS_TO_STOP = 2

log = logging.getLogger(__name__)


def shard_of(name: str) -> int:
    """Whoever holds this shard polls the source."""
    return zlib.crc32(name.encode()) % SHARD_COUNT


class Pollers:
    def __init__(self, worker: Worker) -> None:
        self._worker = worker
        self._pollers: dict[str, Poller] = {}
        self._threads: dict[str, threading.Thread] = {}
        self._tidied_for: tuple[Settings, Leases] | None = None

    def run(self) -> None:
        """Start the polls that are due. A worker that runs once starts all, and waits for them."""
        settings, leases = self._worker.settings, self._worker.leases
        own = {source.name: source for source in settings.sources if shard_of(source.name) in leases}
        for name, poller in list(self._pollers.items()):
            if name not in own or not poller.follows(own[name], settings):
                self._pollers.pop(name).stop()
        self._threads = {name: thread for name, thread in self._threads.items() if thread.is_alive()}
        if self._tidied_for != (settings, leases) and self._threads.keys() <= own.keys():
            self._forget_removed(settings, leases)
            self._tidied_for = settings, leases
        for name in own.keys() - self._threads.keys():
            self._start_if_due(own[name], settings, {shard_of(name): leases[shard_of(name)]})
        if self._worker.kind != "resident":
            for thread in self._threads.values():
                thread.join()

    def _start_if_due(self, source: Source, settings: Settings, lease: Leases) -> None:
        from offbeat.worker.sources.poller import Poller  # With Polars, which a worker without sources can do without.

        if source.name not in self._pollers:
            is_resident = self._worker.kind == "resident"
            self._pollers[source.name] = Poller(self._worker.engine, source, settings, will_retry=is_resident)
        if (poller := self._pollers[source.name]).next_at <= time.monotonic():
            # A daemon, so that a server that never answers cannot keep the process from ending.
            thread = threading.Thread(target=poller.run, args=(settings, lease), name="source", daemon=True)
            self._threads[source.name] = thread
            thread.start()

    def _forget_removed(self, settings: Settings, leases: Leases) -> None:
        """Their series and samples stay."""
        with transaction(self._worker.engine) as tx:
            known = {row.name for row in tx.rows("list_source_names") if shard_of(row.name) in leases}
            for name in sorted(known - {source.name for source in settings.sources}):
                fence(tx, {shard_of(name): leases[shard_of(name)]})
                close_incident(tx, name, "withdrawn", tx.now)
                tx.run("forget_source", source=name)
                log.info("source %s has left the settings", name)

    def close(self) -> None:
        for poller in self._pollers.values():
            poller.stop()
        deadline = time.monotonic() + _SECONDS_TO_STOP
        for thread in self._threads.values():
            thread.join(max(deadline - time.monotonic(), 0))
