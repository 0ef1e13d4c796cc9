"""The listening socket, apart from the application, whose imports take a second."""

import socket

from offbeat.errors import OffbeatError
from offbeat.settings import Settings, is_loopback

_WAITING_CONNECTIONS = 2048


def claim_port(settings: Settings) -> socket.socket:
    """First of all, so that a taken port fails before the slow part of starting."""
    if not settings.token and not is_loopback(settings.host):
        raise OffbeatError(f"host {settings.host} can be reached from other machines, so it needs OFFBEAT_TOKEN")
    try:
        family = socket.AF_INET6 if ":" in settings.host else socket.AF_INET
        return socket.create_server((settings.host, settings.port), family=family, backlog=_WAITING_CONNECTIONS)
    except OSError as error:
        cause = str(error.strerror).partition(" (while")[0]
        raise OffbeatError(f"cannot listen on {settings.host}:{settings.port}: {cause}") from error
