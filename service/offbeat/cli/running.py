"""What the commands that keep running have in common."""

import argparse
import logging
import signal
import socket
import sys
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, closing, contextmanager, nullcontext
from functools import partial
from importlib import import_module

from sqlalchemy import Engine

from offbeat.cli.http_process import HttpProcess
from offbeat.cli.options import settings_from
from offbeat.settings import Settings
from offbeat.store.database import open_database
from offbeat.web.port import claim_port

log = logging.getLogger(__name__)


def behave_as_a_service(exit_code_on_signal: int = 0) -> None:
    """Log to standard error, and unwind cleanly on a signal."""
    logging.basicConfig(format="%(asctime)s %(levelname)-7s %(message)s", datefmt="%Y-%m-%d %H:%M:%S")
    logging.getLogger("offbeat").setLevel(logging.INFO)
    # It warns whenever a job is still running at its next turn, which is how a backlog is worked off.
    logging.getLogger("apscheduler").setLevel(logging.ERROR)
    for stop in (signal.SIGTERM, signal.SIGINT):
        signal.signal(stop, lambda *_: sys.exit(exit_code_on_signal))


@contextmanager
def working(engine: Engine, settings: Settings, arguments: argparse.Namespace) -> Iterator[None]:
    log.info("starting the worker (the first start after installing compiles the detector, and takes longer)")
    from offbeat.worker.schedule import resident_worker

    if not settings.channels:
        log.info("no channel is set, so alerts go to this log; set OFFBEAT_NOTIFY to a webhook's URL to send them")
    with resident_worker(engine, partial(settings_from, arguments)):
        yield


def run_everything(
    arguments: argparse.Namespace,
    alongside: Callable[[Engine, Settings], AbstractContextManager[object]] = lambda *_: nullcontext(),
) -> None:
    behave_as_a_service()
    settings = settings_from(arguments)
    with (
        claim_port(settings) as listener,
        closing(HttpProcess(_serve_in_turn, arguments, listener)) as http,
        open_database(settings, migrated=False) as engine,
    ):
        from offbeat.store.schema import migrate

        migrate(engine)
        # Closed here too, so that requests end before the worker and an embedded database do.
        with working(engine, settings, arguments), alongside(engine, settings), closing(http):
            http.serve()


def run_server(arguments: argparse.Namespace, listener: socket.socket) -> None:
    from offbeat.web.server import serve

    with open_database(settings_from(arguments)) as engine:
        serve(engine, partial(settings_from, arguments), listener)


def _serve_in_turn(arguments: argparse.Namespace, listener: socket.socket, await_turn: Callable[[], None]) -> None:
    behave_as_a_service()
    import_module("offbeat.web.server")
    await_turn()
    run_server(arguments, listener)
