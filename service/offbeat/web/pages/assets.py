"""Styles and scripts, all from installed packages."""

import gzip
import hashlib
from functools import cache
from importlib.resources import files

from fastapi import APIRouter, HTTPException, Request, Response

router = APIRouter()

_PLACES = {
    "pages.css": ("offbeat.web.pages", "static"),
    "pages.js": ("offbeat.web.pages", "static"),
    "icon.svg": ("offbeat.web.pages", "static"),
    "report.css": ("offbeat.web.report", "assets"),
    "report.js": ("offbeat.web.report", "assets"),
    "plotly.min.js": ("plotly", "package_data"),
}
_TYPES = {"css": "text/css", "js": "text/javascript", "svg": "image/svg+xml"}


@router.get("/static/{edition}/{name}")
def asset(request: Request, edition: str, name: str) -> Response:
    if name not in _PLACES:
        raise HTTPException(404)
    kept = "private, max-age=31536000, immutable" if edition == current_edition() else "no-store"
    headers, media_type = {"Cache-Control": kept, "Vary": "Accept-Encoding"}, _TYPES[name.rpartition(".")[2]]
    if "gzip" in request.headers.get("accept-encoding", ""):
        return Response(_compressed(name), headers=headers | {"Content-Encoding": "gzip"}, media_type=media_type)
    return Response(_read(name), headers=headers, media_type=media_type)


@cache
def current_edition() -> str:
    """Part of every asset's address, so that a browser may keep them for good and still sees an upgrade."""
    return hashlib.sha256(b"".join(map(_read, _PLACES))).hexdigest()[:12]


def _read(name: str) -> bytes:
    package, folder = _PLACES[name]
    return (files(package) / folder / name).read_bytes()


@cache
def _compressed(name: str) -> bytes:
    return gzip.compress(_read(name), compresslevel=3)
