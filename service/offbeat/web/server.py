"""Serving the application."""

import logging
import socket

import uvicorn
from sqlalchemy import Engine

from offbeat.errors import OffbeatError
from offbeat.settings import Settings, is_loopback
from offbeat.web.app import create_app

log = logging.getLogger(__name__)


def claim_port(settings: Settings) -> socket.socket:
    """Apart from serving, so that a taken port fails before the slow part of starting."""
    if not settings.token and not is_loopback(settings.host):
        raise OffbeatError(f"host {settings.host} can be reached from other machines, so it needs OFFBEAT_TOKEN")
    try:
        family = socket.AF_INET6 if ":" in settings.host else socket.AF_INET
        return socket.create_server((settings.host, settings.port), family=family)
    except OSError as error:
        cause = str(error.strerror).partition(" (while")[0]
        raise OffbeatError(f"cannot listen on {settings.host}:{settings.port}: {cause}") from error


def serve(engine: Engine, settings: Settings, listener: socket.socket) -> None:
    """Until a signal, which is raised again once the requests in flight have ended."""
    config = uvicorn.Config(
        create_app(engine, settings), log_config=None, access_log=False, timeout_graceful_shutdown=5
    )
    log.info("listening on %s", settings.link_base)
    uvicorn.Server(config).run([listener])
