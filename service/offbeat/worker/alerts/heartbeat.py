"""A dead man's switch: a URL that is called for as long as an anomaly would reach someone."""

import httpx
from sqlalchemy import Engine

from offbeat.alerts.channels.envelope import request
from offbeat.alerts.message import DeliveryError
from offbeat.errors import OffbeatError
from offbeat.store.database import transaction
from offbeat.units import MINUTE
from offbeat.worker.health import backlog_problem, worker_problem

EVERY_SECONDS = 30

_MOST_UNDELIVERED = 15 * MINUTE


def call_heartbeat_url(engine: Engine, url: str) -> None:
    with transaction(engine) as tx:
        stuck = [row.channel for row in tx.rows("count_undelivered") if row.age > _MOST_UNDELIVERED]
        problem = worker_problem(tx) or backlog_problem(tx.row("read_backlog"))
    if problem or stuck:
        raise OffbeatError(f"it is withheld, as {'scoring is behind' if problem else f'{stuck[0]} takes no messages'}")
    try:
        with httpx.Client(follow_redirects=True) as client:
            request(client, "GET", url)
    except DeliveryError as error:
        raise OffbeatError(f"heartbeat_url: {error}") from None
