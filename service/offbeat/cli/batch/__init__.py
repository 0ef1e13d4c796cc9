"""Batch work: the one way to run many series at once, on this machine's cores or on a Dask cluster."""

import argparse
import os
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from typing import TypeVar

from offbeat.cli.batch.pool import Pool, TaskError

__all__ = ["Pool", "TaskError", "add_batch_arguments", "count_cores", "open_pool", "spread"]

Job = TypeVar("Job")
Result = TypeVar("Result")

# About 300 MB with their results. Reading this far ahead fills the time in which the processes start.
_MOST_SAMPLES_IN_FLIGHT = 5_000_000
_SAMPLES_A_JOB_COSTS = 1000
_MOST_JOBS = 1000


def add_batch_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument_group("working on many series").add_argument
    add("--jobs", type=_job_count, metavar="N", help="how many at once (default: one a core, or a cluster's thread)")
    add("--dask", metavar="ADDRESS", help="the scheduler of a Dask cluster to work on, such as tcp://host:8786")


def _job_count(text: str) -> int:
    if not (text.isdecimal() and 1 <= int(text) <= _MOST_JOBS):
        raise argparse.ArgumentTypeError(f"expected a number from 1 to {_MOST_JOBS}")
    return int(text)


def count_cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def open_pool(jobs: int | None, dask: str | None, prepare: Callable[[], None]) -> Pool:
    """`prepare` imports and compiles what the tasks need, once for all of this machine's processes."""
    if dask is not None:
        from offbeat.cli.batch.cluster import Cluster

        return Cluster(dask, jobs)
    from offbeat.cli.batch.processes import Processes

    return Processes(jobs or count_cores(), prepare)


def spread(
    work: Callable[[Job], Result], jobs: Iterable[Job], pool: Pool, samples_of: Callable[[Job], int]
) -> Iterator[Result]:
    """The results in the order of the jobs, which are read only as far ahead as memory allows.

    `work` runs in a thread of this process, and hands the hard part to the pool.
    """
    # Twice as many, so that the pool has its next series while the last one is being written.
    threads = ThreadPoolExecutor(2 * pool.size)
    waiting: deque[tuple[int, Future[Result]]] = deque()
    in_flight = 0
    try:
        for job in jobs:
            waiting.append((samples_of(job) + _SAMPLES_A_JOB_COSTS, threads.submit(work, job)))
            in_flight += waiting[-1][0]
            while waiting and (
                waiting[0][1].done() or (in_flight > _MOST_SAMPLES_IN_FLIGHT and len(waiting) > pool.size)
            ):
                samples, oldest = waiting.popleft()
                in_flight -= samples
                yield oldest.result()
        while waiting:
            yield waiting.popleft()[1].result()
    finally:
        threads.shutdown(wait=False, cancel_futures=True)
