"""Replays series on every core, and writes each one's results while the next are being read."""

import os
from collections import deque
from collections.abc import Iterable, Iterator
from concurrent.futures import BrokenExecutor, Executor, Future, ThreadPoolExecutor
from pathlib import Path
from typing import NamedTuple

from offbeat.cli.backtest.detector import Detected, detect, start_detectors
from offbeat.cli.backtest.outcome import Outcome, outcome_of, result_table
from offbeat.cli.outputs import write_csv
from offbeat.errors import OffbeatError
from offbeat.ingest.files import NamedSeries
from offbeat.rules import Rule

# About 300 MB with their results. Reading this far ahead fills the time in which the detector starts.
_MOST_SAMPLES_IN_FLIGHT = 5_000_000


class Job(NamedTuple):
    series: NamedSeries
    rule: Rule
    path: Path


class Finished(NamedTuple):
    series: NamedSeries
    detected: Detected
    outcome: Outcome


def run_jobs(jobs: Iterable[Job]) -> Iterator[Finished | OffbeatError]:
    """In the order of the jobs. One that fails does not stop the rest."""
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    detectors = start_detectors(cores)
    # Twice as many, so that a detector has its next series while the last one is being written.
    writers = ThreadPoolExecutor(2 * cores)
    waiting: deque[tuple[int, Future[Finished | OffbeatError]]] = deque()
    in_flight = 0
    try:
        for job in jobs:
            waiting.append((len(job.series.times), writers.submit(_run, job, detectors)))
            in_flight += len(job.series.times)
            while waiting and (waiting[0][1].done() or (in_flight > _MOST_SAMPLES_IN_FLIGHT and len(waiting) > cores)):
                samples, oldest = waiting.popleft()
                in_flight -= samples
                yield oldest.result()
        while waiting:
            yield waiting.popleft()[1].result()
    finally:
        writers.shutdown(wait=False, cancel_futures=True)
        detectors.shutdown(cancel_futures=True)


def _run(job: Job, detectors: Executor) -> Finished | OffbeatError:
    series = job.series
    try:
        detected = detectors.submit(detect, job.rule, series.times, series.values).result()
    except (BrokenExecutor, EOFError, OSError):
        return OffbeatError(f"{series.name}: the detector's process ended early; it may have run out of memory")
    except Exception as error:
        return OffbeatError(f"{series.name}: the detector failed: {error!r}")
    try:
        write_csv(job.path, result_table(series, detected))
    except OffbeatError as error:
        return error
    return Finished(series, detected, outcome_of(series, job.rule, detected))
