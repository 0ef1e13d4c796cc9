"""What a channel is given to send, and how it says that it could not."""

import json
from dataclasses import dataclass, field, replace
from typing import Any, Literal

from offbeat.errors import OffbeatError

Status = Literal["firing", "resolved"]
News = Literal["firing", "acknowledged", "resolved"]


class DeliveryError(OffbeatError):
    """Its message is stored and logged, so it never holds the channel's URL."""


class RetryLaterError(DeliveryError):
    """The channel is down or busy. The same request may succeed later."""

    def __init__(self, cause: str, after_seconds: int = 0) -> None:
        super().__init__(cause)
        self.after_seconds = after_seconds


class ThrottledError(RetryLaterError):
    """The channel asks for fewer requests, which says nothing of this one."""


class RefusedError(DeliveryError):
    """The channel turned this message down. Someone has to fix something first."""


class UnwantedError(RefusedError):
    """The channel works, and has taken all of the message but these alerts. Another try would only hold up the rest."""

    def __init__(self, cause: str, alerts: list["Alert"]) -> None:
        super().__init__(cause)
        self.alerts = alerts


@dataclass(frozen=True)
class Alert:
    """One series in a message."""

    status: Status
    severity: str
    origin: str
    first_incident_id: int  # It stays the same while the series flaps.
    series_id: int
    metric: str
    labels: dict[str, str]
    text: str
    link: str
    started_at: int
    ended_at: int | None = None
    facts: dict[str, str] = field(default_factory=dict)
    grafana_link: str | None = None


@dataclass(frozen=True)
class Message:
    thread: str  # The same from a problem's first message to its last.
    news: News
    severity: str
    title: str
    lines: list[str]
    alerts: list[Alert]  # The largest mover first.
    is_first: bool = False
    left_out: int = 0

    @property
    def links(self) -> dict[str, str]:
        """The largest mover's, each under its title."""
        first = self.alerts[0]
        return {"Incident": first.link} | ({"Grafana": first.grafana_link} if first.grafana_link else {})

    @property
    def link_lines(self) -> str:
        return "\n".join(f"{title}: {link}" for title, link in self.links.items())

    @property
    def text(self) -> str:
        return "\n".join([self.title, *(f"• {line}" for line in self.lines)])

    def to_json(self) -> str:
        return json.dumps(self, default=vars)

    @classmethod
    def from_stored(cls, stored: dict[str, Any]) -> "Message":
        return replace(cls(**stored), alerts=[Alert(**alert) for alert in stored["alerts"]])
