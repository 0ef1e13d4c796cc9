"""Serving the application."""

import asyncio
import logging
import socket
import sys
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace

import uvicorn
from fastapi import FastAPI
from sqlalchemy import Engine

from offbeat.errors import OffbeatError
from offbeat.repeating import repeating
from offbeat.settings import Settings
from offbeat.web.app import create_app
from offbeat.web.sizes import MOST_HEAD_BYTES, Protocol

_SECONDS_BETWEEN_READS = 3
_SECONDS_A_THREAD = 0.0005  # A commit waits for Python's lock after each round trip, and every sender waits for it.
_IDLE_SECONDS = 75  # Past the minute that senders and proxies commonly leave between requests.

log = logging.getLogger(__name__)


class _Server(uvicorn.Server):
    async def main_loop(self) -> None:
        """uvicorn's own looks for a signal ten times a second, which is much of what an idle service costs."""
        while not await self.on_tick(0):
            await asyncio.sleep(0.5)


def serve(engine: Engine, settings: Settings, read_settings: Callable[[], Settings], listener: socket.socket) -> None:
    """Until a signal, which is raised again once the requests in flight have ended."""
    app = create_app(engine, settings)
    follow_settings(app, read_settings)
    sys.setswitchinterval(_SECONDS_A_THREAD)
    config = uvicorn.Config(
        app,
        http=Protocol,
        h11_max_incomplete_event_size=MOST_HEAD_BYTES,
        log_config=None,
        log_level=logging.ERROR,  # Or anyone could fill the log with warnings, token or not.
        access_log=False,
        ws="none",
        timeout_graceful_shutdown=5,
        timeout_keep_alive=_IDLE_SECONDS,
    )
    log.info("listening on %s", app.state.settings.link_base)
    with repeating(lambda: follow_settings(app, read_settings), _SECONDS_BETWEEN_READS):
        _Server(config).run([listener])


def follow_settings(app: FastAPI, read_settings: Callable[[], Settings]) -> None:
    """Settings that can't be read leave the last good ones standing; the worker says what is wrong with them."""
    current: Settings = app.state.settings
    with suppress(OffbeatError):
        read = read_settings()
        # The socket stays where it is. And a file caught half written must not open the service to all.
        changed = replace(read, host=current.host, port=current.port, token=read.token or current.token)
        if changed != current:
            app.state.settings = changed
