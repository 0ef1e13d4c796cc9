"""One attempt to send one message, and the HTTP that most channels share."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass

import httpx

from offbeat.alerts.message import Message, RefusedError, RetryLaterError, ThrottledError
from offbeat.settings.alerting import Channel

TIMEOUT_SECONDS = 10

_LONGEST_RETRY_AFTER_SECONDS = 3600


@dataclass(frozen=True)
class Envelope:
    channel: Channel
    message: Message
    number: int
    link_base: str
    now: int
    client: httpx.Client
    draw_chart: Callable[[], bytes | None] = lambda: None
    earlier_tries: int = 0

    @property
    def id(self) -> str:
        """The same in every retry."""
        return f"{self.message.thread}-{self.number}"

    def post(self, url: str, body: object, headers: Mapping[str, str] | None = None) -> None:
        request(self.client, "POST", url, body, headers)


def request(
    client: httpx.Client, method: str, url: str, body: object = None, headers: Mapping[str, str] | None = None
) -> None:
    try:
        # Streamed, so that a receiver's endless reply is never read.
        with client.stream(method, url, json=body, headers=headers, timeout=TIMEOUT_SECONDS) as reply:
            pass
    except httpx.TransportError as error:
        raise RetryLaterError(type(error).__name__) from None  # The type only: URLs hold tokens.
    except (httpx.InvalidURL, UnicodeError):
        raise RefusedError("its URL is not valid") from None
    if reply.status_code in (408, 429) or reply.is_server_error:
        wait = reply.headers.get("retry-after", "")
        after_seconds = min(int(wait[:9]), _LONGEST_RETRY_AFTER_SECONDS) if wait.isdecimal() else 0
        kind = ThrottledError if reply.status_code == 429 or after_seconds else RetryLaterError
        raise kind(f"HTTP {reply.status_code}", after_seconds)
    if not reply.is_success:
        raise RefusedError(f"HTTP {reply.status_code}")
