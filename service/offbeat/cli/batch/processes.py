"""A pool of processes on this machine.

One server process imports and compiles while the command is reading its inputs, and every worker is forked from that
server. So nothing is compiled twice, and nothing is forked from a process that has threads.
"""

import atexit
import multiprocessing
import os
import pkgutil
import signal
import sys
import threading
from collections.abc import Callable, Iterator
from concurrent.futures import BrokenExecutor, ProcessPoolExecutor
from contextlib import contextmanager
from multiprocessing import forkserver

from offbeat.cli.batch.pool import Result, TaskError, attempt, unwrapped
from offbeat.cli.loading import loading

# The server can only be told which modules to import, so this variable tells this one what to call there.
_PREPARE = "_OFFBEAT_PREPARE_SERVER"
_THREAD_LIMITS = ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS", "VECLIB_MAXIMUM_THREADS")
_DEATHS = (BrokenExecutor, EOFError, OSError)


class Processes:
    def __init__(self, size: int, prepare: Callable[[], None]) -> None:
        """Returns at once. The first task waits for the server, and workers are forked only as they are needed."""
        self.size = size
        self._context = multiprocessing.get_context("forkserver")
        self._context.set_forkserver_preload([__name__])
        # The server must import what this process would, and not some `random.py` in the user's folder.
        paths = {"PYTHONSAFEPATH": "1", "PYTHONPATH": os.pathsep.join(sys.path)}
        quiet = {"PYTHONWARNINGS": "ignore"}  # Or a killed command ends in a warning about its semaphores.
        named = {_PREPARE: f"{prepare.__module__}:{prepare.__name__}"}
        with _environment({**named, **quiet, **paths, **dict.fromkeys(_THREAD_LIMITS, "1")}):
            forkserver.ensure_running()
        self._executor = self._start(size)
        self._mending = threading.Lock()
        self._is_closed = False

    def _start(self, size: int) -> ProcessPoolExecutor:
        return ProcessPoolExecutor(size, self._context, initializer=_end_with_the_command)

    def call(self, task: Callable[[], Result]) -> Result:
        with self._mending:
            executor = self._executor
        try:
            return unwrapped(executor.submit(attempt, task).result())
        except _DEATHS:
            return self._call_alone(task, executor)

    def _call_alone(self, task: Callable[[], Result], broken: ProcessPoolExecutor) -> Result:
        """One process that dies takes the executor's other tasks with it. Each gets a second try, by itself."""
        with self._mending:
            if not self._is_closed:
                if self._executor is broken:
                    broken.shutdown(wait=False)
                    self._executor = self._start(self.size)
                try:
                    with self._start(1) as alone:
                        return unwrapped(alone.submit(attempt, task).result())
                except _DEATHS:
                    pass
        raise TaskError("its process ended early; it may have run out of memory")

    def close(self) -> None:
        self._is_closed = True
        self._executor.shutdown(wait=False, cancel_futures=True)


@contextmanager
def _environment(variables: dict[str, str]) -> Iterator[None]:
    before = {name: os.environ[name] for name in variables if name in os.environ}
    os.environ.update(variables)
    try:
        yield
    finally:
        for name in variables:
            del os.environ[name]
        os.environ.update(before)


def _end_with_the_command() -> None:
    """A worker would otherwise wait for tasks forever once the command is killed."""

    def wait_and_exit() -> None:
        if command := multiprocessing.parent_process():
            command.join()
            os._exit(1)

    threading.Thread(target=wait_and_exit, daemon=True).start()


def _prepare_server(function_name: str) -> None:
    signal.signal(signal.SIGINT, signal.SIG_DFL)  # Ctrl-C ends server and workers without a traceback.
    with loading():
        pkgutil.resolve_name(function_name)()
    # It has nothing to save, and whoever reads the command's output waits for as long as it takes to tear down.
    atexit.register(os._exit, 0)


if _function_name := os.environ.pop(_PREPARE, None):
    _prepare_server(_function_name)
