"""The detector in processes of its own.

One server process imports and compiles it while the command is reading files, and every worker is forked from that
server. So nothing is compiled twice, and nothing is forked from a process that has threads.
"""

import atexit
import gc
import multiprocessing
import os
import signal
import sys
import threading
from collections.abc import Iterator
from concurrent.futures import ProcessPoolExecutor
from contextlib import contextmanager
from multiprocessing import forkserver
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from offbeat.rules import Rule
from offbeat.units import FAR_PAST

# The server can only be told which modules to import, so this variable tells this one that it is there.
_IN_SERVER = "_OFFBEAT_BACKTEST_SERVER"
_THREAD_LIMITS = ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS", "VECLIB_MAXIMUM_THREADS")


class Detected(NamedTuple):
    """The columns of the results that a backtest shows, and every incident, the open one included."""

    expected: NDArray[np.float64]
    lower: NDArray[np.float64]
    upper: NDArray[np.float64]
    score: NDArray[np.float64]
    anomaly: NDArray[np.bool_]
    alert: NDArray[np.bool_]
    incidents: NDArray[np.void]


def detect(rule: Rule, times: NDArray[np.int64], values: NDArray[np.float64]) -> Detected:
    from offbeat.detect.classics import replay
    from offbeat.detect.model import new_models
    from offbeat.detect.summary import SLOT, History

    model = new_models(1)
    replayed = replay(model, rule, History(np.zeros(0, SLOT), times, values))
    still_open = model["incident"][model["incident"]["started_at"] != FAR_PAST]
    results = replayed.results
    return Detected(
        expected=results["expected"].copy(),
        lower=results["lower"].copy(),
        upper=results["upper"].copy(),
        score=results["score"].copy(),
        anomaly=results["reason"] != 0,
        alert=results["alert"].copy(),
        incidents=np.concatenate([replayed.incidents, still_open], dtype=still_open.dtype),
    )


def start_detectors(count: int) -> ProcessPoolExecutor:
    """Returns at once. The first task waits for the server, and workers are forked only as they are needed."""
    context = multiprocessing.get_context("forkserver")
    context.set_forkserver_preload([__name__])
    # The server must import what this process would, and not some `random.py` in the user's folder.
    paths = {"PYTHONSAFEPATH": "1", "PYTHONPATH": os.pathsep.join(sys.path)}
    quiet = {"PYTHONWARNINGS": "ignore"}  # Or a killed command ends in a warning about its semaphores.
    with _environment({_IN_SERVER: "1", **quiet, **paths, **dict.fromkeys(_THREAD_LIMITS, "1")}):
        forkserver.ensure_running()
    return ProcessPoolExecutor(count, context, initializer=_end_with_the_command)


@contextmanager
def _environment(variables: dict[str, str]) -> Iterator[None]:
    before = os.environ.copy()
    os.environ.update(variables)
    try:
        yield
    finally:
        os.environ.clear()
        os.environ.update(before)


def _end_with_the_command() -> None:
    """A worker would otherwise wait for tasks forever once the command is killed."""

    def wait_and_exit() -> None:
        if command := multiprocessing.parent_process():
            command.join()
            os._exit(1)

    threading.Thread(target=wait_and_exit, daemon=True).start()


def _prepare_server() -> None:
    signal.signal(signal.SIGINT, signal.SIG_DFL)  # Ctrl-C ends server and workers without a traceback.
    gc.disable()  # Imports make many objects and no garbage.
    from offbeat.detect.scoring import warm_up

    warm_up()
    detect(Rule(), np.zeros(1, np.int64), np.zeros(1))  # For its imports.
    gc.freeze()
    gc.enable()
    # It has nothing to save, and whoever reads the command's output waits for as long as it takes to tear down.
    atexit.register(os._exit, 0)


if os.environ.pop(_IN_SERVER, None):
    _prepare_server()
