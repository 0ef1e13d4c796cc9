"""The HTTP application."""

from sqlalchemy import Engine
from starlette.applications import Starlette
from starlette.requests import Request
from starlette.responses import PlainTextResponse, Response
from starlette.routing import Route

from offbeat.settings import Settings
from offbeat.store.database import DATABASE_ERRORS, transaction
from offbeat.worker.health import worker_problem


def create_app(engine: Engine, settings: Settings) -> Starlette:
    def healthz(request: Request) -> Response:
        """Open to all, so it gives no names: `offbeat status` has the details."""
        try:
            with transaction(engine) as tx:
                problem = worker_problem(tx) and "the worker is stale"
        except DATABASE_ERRORS:
            problem = "the database is not answering"
        return PlainTextResponse(f"{problem or 'ok'}\n", 503 if problem else 200)

    return Starlette(routes=[Route("/healthz", healthz)])
