"""The routes that tell whether the service works."""

from fastapi import APIRouter, Request
from fastapi.responses import PlainTextResponse

from offbeat.store.database import DATABASE_ERRORS, transaction
from offbeat.worker.health import worker_problem

router = APIRouter()


@router.get("/healthz", response_class=PlainTextResponse)
def healthz(request: Request) -> PlainTextResponse:
    """Open to all, so it gives no names: `offbeat status` has the details."""
    try:
        with transaction(request.app.state.engine) as tx:
            problem = worker_problem(tx) and "the worker is stale"
    except DATABASE_ERRORS:
        problem = "the database is not answering"
    return PlainTextResponse(f"{problem or 'ok'}\n", 503 if problem else 200)
