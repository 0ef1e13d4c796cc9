"""The HTTP server of `up`, in a process of its own: beside the worker, each request would queue for its GIL."""

import argparse
import logging
import multiprocessing
import os
import signal
import socket
import threading
from collections.abc import Callable
from contextlib import suppress
from multiprocessing.connection import Connection

from offbeat.errors import OffbeatError

_SECONDS_TO_STOP = 15

log = logging.getLogger(__name__)

Serve = Callable[[argparse.Namespace, socket.socket, Callable[[], None]], None]


class HttpProcess:
    """It starts at once, so that its imports overlap the worker's, and serves when it is told to."""

    def __init__(self, serve: Serve, arguments: argparse.Namespace, listener: socket.socket) -> None:
        self._arguments = serve, arguments, listener
        self._start()

    def _start(self) -> None:
        context = multiprocessing.get_context("spawn")
        theirs, self._go = context.Pipe(duplex=False)
        self._process = context.Process(target=_run, args=(*self._arguments, theirs), name="http")
        # It inherits this, or else Ctrl-C during its imports would print a traceback.
        handler = signal.signal(signal.SIGINT, signal.SIG_IGN)
        self._process.start()
        signal.signal(signal.SIGINT, handler)
        theirs.close()

    def serve(self) -> None:
        """Until it is stopped. One that is killed, as for lack of memory, is started again; connections wait for it."""
        while True:
            with suppress(BrokenPipeError):
                self._go.send_bytes(b"")
            self._process.join()
            if self._process.exitcode != -signal.SIGKILL:
                break
            log.error("the HTTP server was killed; starting it again")
            self._go.close()
            self._start()
        if self._process.exitcode not in (0, -signal.SIGTERM, -signal.SIGINT):
            raise OffbeatError(f"the HTTP server stopped with code {self._process.exitcode}")

    def close(self) -> None:
        """It stops when the pipe closes, which a killed parent does too."""
        self._go.close()
        self._process.join(_SECONDS_TO_STOP)
        self._process.kill()


def _run(serve: Serve, arguments: argparse.Namespace, listener: socket.socket, go: Connection) -> None:
    def stop_with_parent() -> None:
        with suppress(EOFError):
            go.recv_bytes()
        os.kill(os.getpid(), signal.SIGTERM)

    def await_turn() -> None:
        go.recv_bytes()
        threading.Thread(target=stop_with_parent, name="parent", daemon=True).start()

    try:
        with suppress(EOFError):
            serve(arguments, listener, await_turn)
    except OffbeatError as error:
        raise SystemExit(f"offbeat: {error}") from error
