"""Who may ask: one gate before every route, so that a new route is closed by default."""

import base64
import hmac
from collections.abc import Iterator
from contextlib import suppress
from urllib.parse import urlsplit

from starlette.datastructures import MutableHeaders
from starlette.requests import Request
from starlette.responses import JSONResponse, Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from offbeat.settings import Settings, is_loopback

_OPEN_PATH = "/healthz"
_INFLUX_1_PATHS = ("/write", "/query", "/ping")  # Only their clients put a password in the URL.
_CHALLENGE = {"WWW-Authenticate": 'Basic realm="offbeat", charset="UTF-8"'}
# Another site may link to a reply, but not frame it or load it as a script or an image.
_SHIELDS = {
    "X-Frame-Options": "DENY",
    "X-Content-Type-Options": "nosniff",
    "Cross-Origin-Resource-Policy": "same-origin",
}


class Gate:
    def __init__(self, app: ASGIApp) -> None:
        self._app = app

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def send_shielded(message: Message) -> None:
            if message["type"] == "http.response.start":
                MutableHeaders(scope=message).update(_SHIELDS)
            await send(message)

        refusal = _refusal(Request(scope), scope["app"].state.settings) if scope["type"] == "http" else None
        await (refusal or self._app)(scope, receive, send_shielded)


def _refusal(request: Request, settings: Settings) -> Response | None:
    if settings.token:
        if request.scope["path"] == _OPEN_PATH:
            return None
        if not any(hmac.compare_digest(offered, settings.token.encode()) for offered in _offered_tokens(request)):
            reason = "send OFFBEAT_TOKEN as `Authorization: Bearer`, or as the password of any user"
            return JSONResponse({"error": reason}, 401, _CHALLENGE)
    elif not _names_this_service(request.headers.get("host", "localhost"), settings):
        reason = "with no OFFBEAT_TOKEN, only localhost and the host of OFFBEAT_PUBLIC_URL are answered"
        return JSONResponse({"error": reason}, 403)
    # With a token too: a browser adds the password that it remembers to another site's form.
    if _is_from_another_site(request, settings) and not _follows_a_link(request):
        return JSONResponse({"error": "a page on another site may only link to this one"}, 403)
    return None


def _offered_tokens(request: Request) -> Iterator[bytes]:
    scheme, _, text = request.headers.get("authorization", "").partition(" ")
    scheme, credentials = scheme.lower(), text.strip().encode("latin-1")
    if scheme in ("bearer", "token"):
        yield credentials
    if scheme == "token":
        yield credentials.partition(b":")[2]  # As InfluxDB 1.8 takes it: `Token user:password`.
    if scheme == "basic":
        with suppress(ValueError):
            yield base64.b64decode(credentials).partition(b":")[2]
    if request.scope["path"] in _INFLUX_1_PATHS:
        yield request.query_params.get("p", "").encode()


def _names_this_service(host: str, settings: Settings) -> bool:
    """Any other name may be another site's, pointed at the loopback address to pass as the same origin."""
    try:
        name = urlsplit(f"//{host}").hostname or ""
    except ValueError:
        return False
    return is_loopback(name) or name == urlsplit(settings.link_base).hostname


def _follows_a_link(request: Request) -> bool:
    """A script can't read a reply, but it could time a search, or keep the database busy with many."""
    return request.method == "GET" and request.headers.get("sec-fetch-dest") == "document"


def _is_from_another_site(request: Request, settings: Settings) -> bool:
    """Browsers send the first header, or over plain HTTP the second with every change. Other clients send neither."""
    if site := request.headers.get("sec-fetch-site"):
        return site not in ("same-origin", "none")
    origin = request.headers.get("origin")
    own_hosts = (request.headers.get("host"), urlsplit(settings.link_base).netloc)
    return origin is not None and origin.partition("://")[2] not in own_hosts
