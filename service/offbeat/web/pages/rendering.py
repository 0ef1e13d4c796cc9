"""What every page shares: the templates, the frame around them, forms, and errors as pages."""

from collections.abc import Callable, Coroutine
from typing import Annotated, Any
from urllib.parse import parse_qsl, urlencode

import jinja2
from fastapi import Depends, Request, Response
from fastapi.responses import HTMLResponse, RedirectResponse
from fastapi.routing import APIRoute
from starlette.convertors import IntegerConvertor, register_url_convertor

from offbeat.alerts.on_call import NotFoundError
from offbeat.alerts.wording import grafana_link, moment
from offbeat.errors import OffbeatError
from offbeat.selectors import series_name
from offbeat.store.database import DATABASE_ERRORS, Transaction
from offbeat.units import FAR_FUTURE, describe_duration, to_datetime, to_micros
from offbeat.web.pages import words
from offbeat.web.pages.assets import current_edition
from offbeat.web.pages.windows import RANGES
from offbeat.worker.health import worker_problem

_HEADERS = {
    # The chart library sets styles inline.
    "Content-Security-Policy": "default-src 'self'; style-src 'self' 'unsafe-inline'; img-src 'self' data: blob:;"
    " base-uri 'none'; form-action 'self'",
    "Cache-Control": "no-store",
}

_templates = jinja2.Environment(
    loader=jinja2.PackageLoader(__package__),
    autoescape=True,
    undefined=jinja2.StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
)
_templates.globals.update(words=words, RANGES=RANGES, series_name=series_name, moment=moment, FAR_FUTURE=FAR_FUTURE)
_templates.globals.update(grafana_link=grafana_link)
_templates.filters.update(duration=describe_duration, micros=to_micros, iso=lambda at: to_datetime(at).isoformat())


class _Id(IntegerConvertor):
    regex = "[0-9]{1,100}"  # `int` fails on thousands of digits.


register_url_convertor("id", _Id())


def render(request: Request, tx: Transaction | None, template: str, code: int = 200, /, **shown: object) -> Response:
    def address_with(**changes: object) -> str:
        return "?" + urlencode({key: value for key, value in {**request.query_params, **changes}.items() if value})

    frame = {
        # Links are relative, so that the pages work under any path that a proxy gives them.
        "root": "../" * (request.url.path.count("/") - 1) or "./",
        "edition": current_edition(),
        "settings": request.app.state.settings,
        "totals": tx.row("page_totals") if tx else None,
        "worker_problem": worker_problem(tx) if tx else None,
        "address_with": address_with,
    }
    return HTMLResponse(_templates.get_template(template).render(frame | shown), code, _HEADERS)


def back_to_page(request: Request, section: str) -> Response:
    """After a form, so that reloading does not send it again."""
    return RedirectResponse(f"{request.url.path.rpartition('/')[2]}#{section}", 303)


async def _read_form(request: Request) -> dict[str, str]:
    return dict(parse_qsl((await request.body()).decode(errors="replace")))


Form = Annotated[dict[str, str], Depends(_read_form)]


class PageRoute(APIRoute):
    """Its errors are pages, where the API's are JSON."""

    def get_route_handler(self) -> Callable[[Request], Coroutine[Any, Any, Response]]:
        handle = super().get_route_handler()

        async def handle_or_explain(request: Request) -> Response:
            try:
                return await handle(request)
            except OffbeatError as error:
                code, reason = 404 if isinstance(error, NotFoundError) else 400, str(error)
            except DATABASE_ERRORS:
                code, reason = 503, "the database is not answering"
                reason += ", so this may not have been saved" if request.method == "POST" else ""
            may_pass = code == 503 and request.method == "GET"  # The page can only ask again, and not post again.
            return render(request, None, "error.html", code, reason=reason, may_pass=may_pass)

        return handle_or_explain
