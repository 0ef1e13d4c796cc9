"""The HTTP application. In `request.app.state`, routes find the `engine`, today's `settings` and the `counts`."""

from importlib.metadata import version
from typing import Any

from fastapi import FastAPI, Request
from fastapi.exceptions import RequestValidationError
from fastapi.responses import JSONResponse
from pydantic import BaseModel
from sqlalchemy import Engine
from starlette.exceptions import HTTPException

from offbeat.alerts.on_call import NotFoundError
from offbeat.errors import OffbeatError
from offbeat.settings import Settings
from offbeat.store.counts import Counts
from offbeat.store.database import DATABASE_ERRORS
from offbeat.web import alerts, feedback, health, pages, push
from offbeat.web.access import Gate
from offbeat.web.sizes import BodyLimit


class Failure(BaseModel):
    error: str


_FAILURES: dict[int | str, dict[str, Any]] = {
    "4XX": {"model": Failure, "description": "The request is at fault, and `error` says how."},
    503: {"model": Failure, "description": "The database is away."},
}


def create_app(engine: Engine, settings: Settings) -> FastAPI:
    # No Swagger or ReDoc page: both load their scripts from a CDN.
    app = FastAPI(title="offbeat", version=version("offbeat"), docs_url=None, redoc_url=None)
    app.state.engine, app.state.settings, app.state.counts = engine, settings, Counts()
    app.add_middleware(BodyLimit)
    app.add_middleware(Gate)
    app.exception_handler(HTTPException)(_on_refusal)
    app.exception_handler(OffbeatError)(_on_bad_input)
    app.exception_handler(RequestValidationError)(_on_invalid_request)
    for kind in DATABASE_ERRORS:
        app.exception_handler(kind)(_on_database_error)
    for routes in (push, health, pages):
        app.include_router(routes.router)
    for routes in (alerts, feedback):
        app.include_router(routes.router, responses=_FAILURES)
    return app


async def _on_refusal(request: Request, error: HTTPException) -> JSONResponse:
    return JSONResponse({"error": error.detail}, error.status_code, error.headers)


async def _on_bad_input(request: Request, error: OffbeatError) -> JSONResponse:
    return JSONResponse({"error": str(error)}, 404 if isinstance(error, NotFoundError) else 400)


async def _on_invalid_request(request: Request, error: RequestValidationError) -> JSONResponse:
    first = error.errors()[0]
    return JSONResponse({"error": f"{'.'.join(map(str, first['loc']))}: {first['msg']}"}, 422)


async def _on_database_error(request: Request, error: Exception) -> JSONResponse:
    return JSONResponse({"error": "the database is not answering"}, 503)
