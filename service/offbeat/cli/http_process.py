"""The HTTP server of `up`, in a process of its own: beside the worker, each request would queue for its GIL."""

import logging
import multiprocessing
import os
import signal
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from multiprocessing.connection import Connection
from typing import NoReturn

from offbeat.settings import Settings

_SECONDS_TO_STOP = 15
_SECONDS_BETWEEN_STARTS = 5  # At least, or one that can't start would take a whole core.

log = logging.getLogger(__name__)

AwaitTurn = Callable[[], tuple[str, Settings]]  # It gives the database's URL, and the settings to begin with.


class HttpProcess:
    """It starts at once, so that its imports overlap the worker's, and serves when it is told to."""

    def __init__(self, serve: Callable[[AwaitTurn], None]) -> None:
        self._serve = serve
        self._start()

    def _start(self) -> None:
        context = multiprocessing.get_context("spawn")
        theirs, self._go = context.Pipe(duplex=False)
        self._process = context.Process(target=_run, args=(self._serve, theirs), name="http")
        # It inherits this, or else Ctrl-C during its imports would print a traceback.
        handler = signal.signal(signal.SIGINT, signal.SIG_IGN)
        self._process.start()
        signal.signal(signal.SIGINT, handler)
        theirs.close()
        self._started_at = time.monotonic()

    def serve(self, url: str, settings: Settings) -> NoReturn:
        """Until a signal comes here. However that process ends, it is started again; connections wait for it."""
        while True:
            with suppress(BrokenPipeError):
                self._go.send((url, settings))
            self._process.join()
            # A signal to all processes, which may have reached that one first, is no fault.
            time.sleep(max(self._started_at + _SECONDS_BETWEEN_STARTS - time.monotonic(), 0.1))
            log.error("the HTTP server ended with code %s; starting it again", self._process.exitcode)
            self._go.close()
            self._start()

    def close(self) -> None:
        """It stops when the pipe closes, which a killed parent does too."""
        self._go.close()
        self._process.join(_SECONDS_TO_STOP)
        self._process.kill()


def _run(serve: Callable[[AwaitTurn], None], go: Connection) -> None:
    def stop_with_parent() -> None:
        with suppress(EOFError):
            go.recv_bytes()
        os.kill(os.getpid(), signal.SIGTERM)

    def await_turn() -> tuple[str, Settings]:
        url, settings = go.recv()
        threading.Thread(target=stop_with_parent, name="parent", daemon=True).start()
        return url, settings

    with suppress(EOFError):
        serve(await_turn)
