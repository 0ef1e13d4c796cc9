"""What the readers of each kind of setting share."""

import difflib
from collections.abc import Collection, Iterator, Mapping
from contextlib import contextmanager
from urllib.parse import urlsplit

from offbeat.errors import OffbeatError
from offbeat.selectors import Selector, parse_selector


@contextmanager
def within(place: str) -> Iterator[None]:
    try:
        yield
    except OffbeatError as error:
        raise OffbeatError(f"{place}: {error}") from error


def require_known(table: Mapping[str, object], known: Collection[str]) -> None:
    for key in table:
        if key not in known:
            nearest = difflib.get_close_matches(key, known, 1, cutoff=0)[0]
            raise OffbeatError(f"unknown key {key!r}; the nearest known one is {nearest!r}")


def selector_of(table: Mapping[str, object]) -> Selector:
    return parse_selector(str(table["match"])) if "match" in table else Selector()


def web_url(what: str, value: object) -> str:
    try:
        parts = urlsplit(str(value))
        usable = parts.scheme in ("http", "https") and parts.hostname and parts.port != 0 and str(value).isprintable()
    except ValueError:
        usable = False
    if not usable:
        raise OffbeatError(f"{what} must be an http:// or https:// URL")
    return str(value)
