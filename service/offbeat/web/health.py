"""The routes that tell whether the service works."""

from collections.abc import Callable

from fastapi import APIRouter, Request
from fastapi.responses import PlainTextResponse
from prometheus_client import CONTENT_TYPE_PLAIN_0_0_4, generate_latest

from offbeat.store.counts import Count
from offbeat.store.database import DATABASE_ERRORS, Transaction, transaction
from offbeat.store.push import is_full
from offbeat.web.gauges import Gauges
from offbeat.worker.health import worker_problem

router = APIRouter()


@router.get("/healthz", response_class=PlainTextResponse)
def healthz(request: Request) -> PlainTextResponse:
    """Open to all, so it gives no names: `offbeat status` has the details."""
    return _verdict(request, lambda tx: worker_problem(tx) and "the worker is stale")


@router.get("/readyz", response_class=PlainTextResponse)
def readyz(request: Request) -> PlainTextResponse:
    """Fails only when samples can't be taken. With no worker they can: they wait in the inbox."""
    return _verdict(request, lambda tx: _intake_problem(tx, request.app.state.counts.backlog))


@router.get("/metrics", response_class=PlainTextResponse)
def metrics(request: Request) -> PlainTextResponse:
    """In Prometheus' text format. All of it comes from the database, so any one server speaks for every worker."""
    gauges = Gauges(request.app.state.engine, request.app.state.settings, request.app.state.counts)
    return PlainTextResponse(generate_latest(gauges), media_type=CONTENT_TYPE_PLAIN_0_0_4)


def _intake_problem(tx: Transaction, backlog: Count) -> str | None:
    if not tx.row("is_writable").answer:
        return "the database is read-only"
    return "the backlog is full" if is_full(tx, backlog) else None


def _verdict(request: Request, find_problem: Callable[[Transaction], str | None]) -> PlainTextResponse:
    try:
        with transaction(request.app.state.engine) as tx:
            problem = find_problem(tx)
    except DATABASE_ERRORS:
        problem = "the database is not answering"
    return PlainTextResponse(f"{problem or 'ok'}\n", 503 if problem else 200)
