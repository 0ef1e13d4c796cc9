"""When a worker's jobs run: on a schedule until it is stopped, or one after another until nothing waits."""

import logging
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing, contextmanager, suppress
from datetime import UTC, datetime
from functools import partial

from apscheduler.executors.pool import ThreadPoolExecutor
from apscheduler.schedulers.background import BackgroundScheduler
from sqlalchemy import Engine
from threadpoolctl import threadpool_limits

from offbeat.detect.scoring import warm_up
from offbeat.repeating import repeating
from offbeat.settings import Settings
from offbeat.store.database import transaction
from offbeat.store.leases import SHARD_COUNT, LeaseLostError, WorkerKind, end_frozen_transactions
from offbeat.worker import alerts, erasing, forecasts, signals, sources
from offbeat.worker.faults import HEARTBEAT, FaultLog
from offbeat.worker.jobs import Job
from offbeat.worker.worker import Worker

_BEAT_SECONDS = 2
_SECONDS_A_RUN = 1  # How long a job with more to do keeps its thread before the others on it get a turn.
_REST_AFTER_SECONDS = 15
_RESTING_SECONDS = 8
# The others answer to outsiders: to other workers, to sources, or to a changed file.
_MAY_REST = {"learn", "buckets", "catch-up", "no data", "pulled rhythms", "deliver", "retention", "caps", "deletions"}

log = logging.getLogger(__name__)


class _Schedule:
    def __init__(self, faults: FaultLog) -> None:
        executors = {"default": ThreadPoolExecutor(20), "rewriting": ThreadPoolExecutor(1)}
        defaults = {"misfire_grace_time": None}
        self._scheduler = BackgroundScheduler(executors=executors, job_defaults=defaults, timezone=UTC)
        self.stopping = threading.Event()
        self._waking = threading.Lock()
        self.at_exit = ExitStack()
        self._faults = faults
        self._usual_seconds: dict[str, float] = {}
        self._busy_at, self._is_resting = time.monotonic(), False

    def add(self, name: str, seconds: float, job: Callable[[], object], executor: str = "default") -> None:
        """A job that returns True has more to do, and runs again at once."""
        options = {"id": name, "seconds": seconds, "executor": executor, "next_run_time": datetime.now(UTC)}
        self._scheduler.add_job(self._run, "interval", (name, job, executor != "default"), **options)
        self._usual_seconds[name] = seconds

    def pace(self, is_busy: bool) -> None:
        """While no samples come, the jobs that mostly follow them look for work less often."""
        self._busy_at = time.monotonic() if is_busy else self._busy_at
        should_rest = time.monotonic() - self._busy_at > _REST_AFTER_SECONDS
        with self._waking:
            if should_rest != self._is_resting and not self.stopping.is_set():
                self._is_resting = should_rest
                for name in _MAY_REST:
                    seconds = _RESTING_SECONDS if should_rest else self._usual_seconds[name]
                    self._scheduler.reschedule_job(name, trigger="interval", seconds=seconds)

    def wake(self, name: str) -> None:
        # Not during shutdown, which holds the scheduler's lock while it waits for the jobs.
        with self._waking:
            if not self.stopping.is_set() and (job := self._scheduler.get_job(name)):
                job.modify(next_run_time=datetime.now(UTC))

    def _run(self, name: str, job: Callable[[], object], shares_thread: bool) -> None:
        started = time.monotonic()
        with self._faults.watching(name):
            while not self.stopping.is_set() and job() is True:
                if shares_thread and time.monotonic() - started > _SECONDS_A_RUN:
                    threading.Timer(0.01, self.wake, (name,)).start()  # A job that is running can't be woken.
                    break

    @contextmanager
    def running(self) -> Iterator[None]:
        self._scheduler.start()
        try:
            yield
        finally:
            with self._waking:
                self.stopping.set()
            with self.at_exit:
                self._scheduler.shutdown()


@contextmanager
def started_worker(
    engine: Engine, settings: Settings, kind: WorkerKind, faults: FaultLog | None = None
) -> Iterator[tuple[Worker, _Schedule]]:
    warm_up()
    # The fits are too small to gain from threads, which would only spin beside Postgres.
    with threadpool_limits(1), closing(Worker(engine, settings, kind)) as worker:
        worker.rebalance()
        schedule = _Schedule(faults or FaultLog())
        schedule.add(HEARTBEAT, _BEAT_SECONDS, worker.beat)
        schedule.add("freeing frozen workers", 2 * _BEAT_SECONDS, partial(end_frozen_transactions, engine, worker.id))
        with schedule.running():
            yield worker, schedule


@contextmanager
def resident_worker(engine: Engine, read_settings: Callable[[], Settings]) -> Iterator[None]:
    """Run all jobs in the background. Settings are read again every few seconds, so rules change with no restart."""
    faults = FaultLog()
    with ExitStack() as stack:
        worker = stack.enter_context(_running_all_jobs(engine, read_settings(), read_settings, faults))

        def start_afresh_if_replaced() -> None:
            """With a new id and an empty memory, so that nothing is left that the database may have forgotten."""
            nonlocal worker
            if faults.is_database_replaced:
                with faults.watching("starting afresh"):
                    stack.close()
                    engine.dispose()  # The server that was replaced may still be up.
                    worker = stack.enter_context(_running_all_jobs(engine, worker.settings, read_settings, faults))
                    faults.is_database_replaced = False

        with repeating(start_afresh_if_replaced, 1):
            yield


@contextmanager
def _running_all_jobs(
    engine: Engine, settings: Settings, read_settings: Callable[[], Settings], faults: FaultLog
) -> Iterator[Worker]:
    with started_worker(engine, settings, "resident", faults) as (worker, schedule):

        def tick() -> bool:
            ticked = worker.tick()
            schedule.pace(any(ticked) or len(worker.leases) < SHARD_COUNT)  # It may deliver for a busy worker.
            if ticked.held_back:
                schedule.wake("catch-up")
            if ticked.scored:
                schedule.wake("deliver")
            return ticked.more_waits

        def catch_up() -> bool:
            if worked := worker.catch_up(schedule.stopping.is_set):
                schedule.wake("deliver")
                schedule.wake("tick")
            return worked

        def reload() -> None:
            if (settings := read_settings()) != worker.settings:
                log.info("using the changed settings")
                worker.use(settings)

        schedule.add("rebalance", _BEAT_SECONDS, worker.rebalance)
        for job in [job for part in (sources, forecasts, signals, alerts, erasing) for job in part.jobs(worker)]:
            schedule.add(job.name, job.every_seconds, job.run)
            schedule.at_exit.callback(job.close)
        schedule.add("learn", 1, worker.learn)
        schedule.add("buckets", 2, worker.close_buckets)
        schedule.add("vacuum", 20, worker.vacuum)
        schedule.add("settings", 3, reload, "rewriting")
        schedule.add("fold", 10, worker.fold)
        schedule.add("compaction", 60, worker.tidy, "rewriting")
        schedule.add("catch-up", 2, catch_up, "rewriting")
        schedule.add("tick", 1, tick)
        yield worker


def work_once(engine: Engine, settings: Settings, kind: WorkerKind) -> None:
    """Score all that waits now, and send what is due. Shards that other workers hold are left to them, and awaited."""
    with started_worker(engine, settings, kind) as (worker, _):
        if kind == "once":
            settle(worker)  # Only a worker that holds its shards may pull.
            run_through(sources.jobs(worker))
        settle(worker)
        while worker.learn():
            pass
        worker.tidy_all()
        worker.vacuum()
        if kind == "once":
            run_through([*forecasts.jobs(worker), *signals.jobs(worker), *alerts.jobs(worker), *erasing.jobs(worker)])


def run_through(jobs: list[Job]) -> None:
    for job in jobs:
        with closing(job), suppress(LeaseLostError):
            while job.run():
                pass


def settle(worker: Worker) -> None:
    # A counter's rate, and then the merged rates, get their samples only when their sources have been scored.
    _score_what_waits(worker)
    _score_what_waits(worker)
    with suppress(LeaseLostError):
        while worker.close_buckets():
            pass
    _score_what_waits(worker)


def _score_what_waits(worker: Worker) -> None:
    with transaction(worker.engine) as tx:
        last_arrival = tx.row("read_last_arrival").arrival
    while True:
        worked = False
        with suppress(LeaseLostError):
            worker.rebalance()
            worked = any([*worker.tick(), worker.catch_up()])
        with transaction(worker.engine) as tx:
            in_doubt = tx.row("has_shards_in_doubt", worker_id=worker.id).answer
            if not in_doubt and not tx.row("has_unscored", last_arrival=last_arrival).answer:
                return
        if not worked:
            time.sleep(0.1)
