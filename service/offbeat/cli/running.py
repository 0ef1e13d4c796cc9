"""What the commands that keep running have in common."""

import argparse
import logging
import signal
import socket
import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, closing, contextmanager, nullcontext, suppress
from dataclasses import replace
from functools import partial

from sqlalchemy import Engine

from offbeat.cli.http_process import AwaitTurn, HttpProcess
from offbeat.cli.loading import loading
from offbeat.cli.logs import log_to_standard_error
from offbeat.cli.options import settings_from
from offbeat.errors import OffbeatError
from offbeat.repeating import repeating
from offbeat.settings import Settings
from offbeat.store.database import (
    DATABASE_ERRORS,
    create_engine,
    database_url,
    open_database,
    stored_revision,
    transaction,
)
from offbeat.web.port import claim_port

_SECONDS_BETWEEN_SCHEMA_CHECKS = 3

log = logging.getLogger(__name__)


def behave_as_a_service(exit_code_on_signal: int = 0) -> None:
    """Log to standard error, and unwind cleanly on a signal."""
    log_to_standard_error()
    for stop in (signal.SIGTERM, signal.SIGINT):
        signal.signal(stop, lambda *_: sys.exit(exit_code_on_signal))


@contextmanager
def working(engine: Engine, settings: Settings, arguments: argparse.Namespace) -> Iterator[None]:
    log.info("starting the worker")
    with loading():
        from offbeat.worker.schedule import resident_worker

    if not settings.channels:
        log.info("no channel is set, so alerts go to this log; set OFFBEAT_NOTIFY to a webhook's URL to send them")
    with resident_worker(engine, partial(settings_from, arguments)):
        log.info("the worker is running")
        yield


@contextmanager
def stopping_when_outdated(engine: Engine) -> Iterator[None]:
    """A newer offbeat may migrate the database under one that is running."""
    refusals: list[OffbeatError] = []

    def check_schema() -> None:
        try:
            if not refusals:
                with suppress(*DATABASE_ERRORS), transaction(engine) as tx:
                    stored_revision(tx)
        except OffbeatError as refusal:
            refusals.append(refusal)
            signal.pthread_kill(threading.main_thread().ident or 0, signal.SIGTERM)

    try:
        with repeating(check_schema, _SECONDS_BETWEEN_SCHEMA_CHECKS):
            yield
    finally:
        if refusals:
            raise refusals[0]


def run_everything(
    arguments: argparse.Namespace,
    alongside: Callable[[Engine, Settings], AbstractContextManager[object]] = lambda *_: nullcontext(),
) -> None:
    behave_as_a_service()
    settings = settings_from(arguments)
    with (
        claim_port(settings) as listener,
        closing(HttpProcess(partial(_serve_in_turn, arguments, listener))) as http,
        database_url(settings) as url,
        open_database(replace(settings, database_url=url), migrated=False) as engine,
    ):
        from offbeat.store.schema import migrate

        migrate(engine)
        with (
            stopping_when_outdated(engine),
            working(engine, settings, arguments),
            alongside(engine, settings),
            closing(http),  # Here too, so that requests end before the worker and an embedded database do.
        ):
            http.serve(url, settings)


def _serve_in_turn(arguments: argparse.Namespace, listener: socket.socket, await_turn: AwaitTurn) -> None:
    """It asks nothing of the database or the settings file, so that it can start again while either is in trouble."""
    behave_as_a_service()
    from offbeat.web.server import serve

    url, settings = await_turn()
    serve(create_engine(url), settings, partial(settings_from, arguments), listener)
