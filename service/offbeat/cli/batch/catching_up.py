"""Lending a pool to catch-up, for as long as a command waits for it."""

import logging
import threading
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager
from functools import partial

from sqlalchemy import Engine

from offbeat.cli.batch import Pool, count_cores, open_pool, preload
from offbeat.errors import OffbeatError
from offbeat.settings import Settings
from offbeat.store.database import DATABASE_ERRORS, explain, transaction, url_of
from offbeat.worker.turns import help_catch_up

_SECONDS_BETWEEN_LOOKS = 0.2
_LONGEST_PAUSE_SECONDS = 5
# With less to replay, it is over before a new process has loaded the detector. A turn costs about two days.
_DAYS_WORTH_A_POOL = 400
_DAYS_A_TURN_COSTS = 2

log = logging.getLogger(__name__)


@contextmanager
def helping_to_catch_up(engine: Engine, settings: Settings, jobs: int | None, dask: str | None) -> Iterator[None]:
    """The worker, in this process or in the service, is one of the jobs, and does whatever the others leave."""
    helpers = _Helpers(engine, settings, jobs, dask)
    watch = threading.Thread(target=helpers.run, name="helpers")
    watch.start()
    try:
        yield
    finally:
        helpers.stopping.set()
        if helpers.cluster:
            helpers.cluster.close()  # Or a task would be awaited that no worker is left to run.
        watch.join()


class _Helpers:
    def __init__(self, engine: Engine, settings: Settings, jobs: int | None, dask: str | None) -> None:
        self._engine, self._jobs = engine, jobs
        # Only what scores depend on leaves this process: no token, and no channel's or source's URL.
        self._settings = Settings(database_url=url_of(engine), timezone=settings.timezone, rules=settings.rules)
        self.stopping = threading.Event()
        self.cluster = None if dask is None else open_pool(jobs, dask, preload.for_catch_up)

    def run(self) -> None:
        try:
            if pool := self.cluster or self._local_pool():
                with closing(pool), ThreadPoolExecutor(count := self._affordable(pool.size)) as threads:
                    list(threads.map(self._help, [pool] * count))
        except (OffbeatError, *DATABASE_ERRORS) as error:
            if not self.stopping.is_set():
                log.warning("catching up went on with less help: %s", explain(error))

    def _local_pool(self) -> Pool | None:
        if not (size := (self._jobs or count_cores()) - 1):
            return None
        while not self.stopping.wait(_SECONDS_BETWEEN_LOOKS):
            with transaction(self._engine) as tx:
                due = tx.row("measure_due_catch_ups", most=_DAYS_WORTH_A_POOL // _DAYS_A_TURN_COSTS)
            if due.series > 1 and (self._jobs or due.days + due.series * _DAYS_A_TURN_COSTS >= _DAYS_WORTH_A_POOL):
                return open_pool(size, None, preload.for_catch_up)
        return None

    def _affordable(self, wanted: int) -> int:
        """Each takes a connection, and writers and dashboards must still get theirs."""
        with transaction(self._engine) as tx:
            return max(min(wanted, int(tx.row("count_free_connections").connections) // 2), 1)

    def _help(self, pool: Pool) -> None:
        pause = 0.0
        while not self.stopping.wait(pause):
            had_work = pool.call(partial(help_catch_up, self._settings))
            # Each look costs the database a new connection, so an idle helper looks less and less often.
            pause = 0 if had_work else min(pause + _SECONDS_BETWEEN_LOOKS, _LONGEST_PAUSE_SECONDS)
