"""A channel is one URL, whose scheme says what listens there. No error here quotes it, as it is a secret."""

import logging
import re
from functools import cache
from typing import TYPE_CHECKING, Literal, NamedTuple
from urllib.parse import parse_qs, unquote, urlsplit

from offbeat.errors import OffbeatError
from offbeat.settings.parsing import web_url

if TYPE_CHECKING:
    from apprise import Apprise

Kind = Literal["webhook", "alertmanager", "slack", "pagerduty", "email", "apprise", "log"]

_PREFIXES: dict[str, Kind] = {"alertmanager": "alertmanager", "slack": "slack", "pagerduty": "pagerduty"}
_SLACK_HOSTS = ("hooks.slack.com", "hooks.slack-gov.com")
_MAIL_FORM = "smtp://user:password@host:587?from=offbeat@example.com&to=ops@example.com"
_ADDRESS = re.compile(r"[\w.+'=-]+@[a-z0-9-]+(?:\.[a-z0-9-]+)*", re.ASCII | re.IGNORECASE)


class MailRoute(NamedTuple):
    host: str
    port: int
    security: Literal["tls", "starttls", "none"]
    user: str
    password: str
    sender: str
    recipients: list[str]


def read_channel_url(written: str) -> tuple[Kind, str]:
    """
    >>> read_channel_url("alertmanager+http://localhost:9093")
    ('alertmanager', 'http://localhost:9093')
    """
    scheme, _, rest = written.strip().partition("://")
    scheme = scheme.lower()
    if scheme == "pagerduty":
        if not re.fullmatch(r"\w+", rest, re.ASCII):
            raise OffbeatError("write PagerDuty's url as pagerduty://ROUTING_KEY")
        return "pagerduty", f"https://{rest}@events.pagerduty.com"
    prefix, _, transport = scheme.partition("+")
    if prefix in _PREFIXES and transport:
        url = web_url(f"the url after {prefix}+", f"{transport}://{rest}")
        if prefix == "pagerduty" and not urlsplit(url).username:
            raise OffbeatError("write PagerDuty's url as pagerduty+https://ROUTING_KEY@HOST")
        return _PREFIXES[prefix], url
    url = f"{scheme}://{rest}"
    if scheme in ("http", "https"):
        return "slack" if urlsplit(web_url("url", url)).hostname in _SLACK_HOSTS else "webhook", url
    if scheme in ("smtp", "smtps"):
        read_mail_url(url)
        return "email", url
    if not rest or not apprise_for(url):
        raise OffbeatError(
            "url must be an http(s)://, alertmanager+http(s)://, pagerduty:// or smtp(s):// URL,"
            " or one that apprise takes"
        )
    return "apprise", url


def read_mail_url(url: str) -> MailRoute:
    try:
        parts = urlsplit(url)
        port = parts.port or (465 if parts.scheme == "smtps" else 587 if parts.username else 25)
        options = parse_qs(parts.query.replace("+", "%2B"))  # Addresses hold plus signs, and no spaces.
    except ValueError:
        raise OffbeatError(f"write an e-mail url as {_MAIL_FORM}") from None
    senders, starttls = options.pop("from", []), options.pop("starttls", ["true"])
    recipients = [address.strip() for listed in options.pop("to", []) for address in listed.split(",")]
    is_whole = parts.hostname and len(senders) == 1 and recipients and starttls in (["true"], ["false"])
    if options or not is_whole or not all(map(_ADDRESS.fullmatch, senders + recipients)):
        raise OffbeatError(f"write an e-mail url as {_MAIL_FORM}")
    return MailRoute(
        str(parts.hostname),
        port,
        "tls" if parts.scheme == "smtps" else "starttls" if starttls == ["true"] else "none",
        unquote(parts.username or ""),
        unquote(parts.password or ""),
        senders[0],
        recipients,
    )


@cache
def apprise_for(url: str) -> "Apprise":
    """Empty, and so false, if apprise cannot use the URL."""
    import apprise  # Slow to import.

    logging.getLogger("apprise").setLevel(logging.CRITICAL + 1)  # Its complaints quote URLs and replies.
    destination = apprise.Apprise()
    destination.add([url])
    return destination
