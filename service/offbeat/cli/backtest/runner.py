"""Replays series in a pool, and writes each one's results while the next are being read."""

from collections.abc import Iterable, Iterator
from contextlib import closing
from functools import partial
from itertools import chain
from pathlib import Path
from typing import NamedTuple

from offbeat.cli.backtest.detector import Detected, detect, prepare
from offbeat.cli.backtest.outcome import Outcome, outcome_of, result_table
from offbeat.cli.batch import Pool, TaskError, open_pool, spread
from offbeat.cli.outputs import write_csv
from offbeat.errors import OffbeatError
from offbeat.ingest.files import NamedSeries
from offbeat.rules import Rule


class Job(NamedTuple):
    series: NamedSeries
    rule: Rule
    path: Path


class Finished(NamedTuple):
    series: NamedSeries
    detected: Detected
    outcome: Outcome


def run_jobs(jobs: Iterable[Job], at_once: int | None, dask: str | None) -> Iterator[Finished | OffbeatError]:
    """In the order of the jobs. One that fails does not stop the rest."""
    jobs = iter(jobs)
    if first := next(jobs, None):  # Bad input alone starts no pool, which might have to compile.
        with closing(open_pool(at_once, dask, prepare)) as pool:
            yield from spread(partial(_run, pool=pool), chain([first], jobs), pool, lambda job: len(job.series.times))


def _run(job: Job, pool: Pool) -> Finished | OffbeatError:
    series = job.series
    try:
        detected = pool.call(partial(detect, job.rule, series.times, series.values))
    except TaskError as error:
        return OffbeatError(f"{series.name}: the detector failed: {error}")
    try:
        write_csv(job.path, result_table(series, detected))
    except OffbeatError as error:
        return error
    return Finished(series, detected, outcome_of(series, job.rule, detected))
