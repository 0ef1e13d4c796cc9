"""The jobs that delete: retention, the caps on tables that only grow, and what `offbeat delete` has left to do."""

import time
from collections.abc import Callable, Iterator

from offbeat.worker.erasing.caps import trim_tables
from offbeat.worker.erasing.retention import apply_retention
from offbeat.worker.erasing.whole_series import resume_deletions
from offbeat.worker.jobs import Job
from offbeat.worker.worker import Worker

# So each takes a quarter of a core at most, however much there is to delete.
_SECONDS_A_RUN = 0.5
_SECONDS_BETWEEN_RUNS = 2


def jobs(worker: Worker) -> list[Job]:
    rounds = {"retention": (apply_retention, 3600), "caps": (trim_tables, 600), "deletions": (resume_deletions, 10)}
    return [Job(name, _SECONDS_BETWEEN_RUNS, _Rounds(worker, *how).run) for name, how in rounds.items()]


class _Rounds:
    """A round is a generator that yields between its transactions, so that it can be left and taken up again."""

    def __init__(self, worker: Worker, start: Callable[[Worker], Iterator[None]], seconds_between: float) -> None:
        self._worker, self._start, self._seconds_between = worker, start, seconds_between
        self._steps: Iterator[None] | None = None
        self._begun_under: object = None
        self._due_at = 0.0

    def run(self) -> None:
        worker, now = self._worker, time.monotonic()
        steps, self._steps = self._steps, None  # One that raises starts again.
        if (circumstances := (worker.settings.rules_digest, worker.leases)) != self._begun_under:
            self._begun_under, steps, self._due_at = circumstances, None, now
        if steps is None and now < self._due_at:
            return
        for _ in (steps := steps or self._start(worker)):
            if worker.kind == "resident" and time.monotonic() > now + _SECONDS_A_RUN:
                self._steps = steps
                return
        self._due_at = time.monotonic() + self._seconds_between
