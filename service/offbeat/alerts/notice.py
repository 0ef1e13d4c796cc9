"""What a channel is given to send, and how it says that it could not."""

from dataclasses import dataclass
from datetime import datetime
from typing import Literal

from offbeat.errors import OffbeatError
from offbeat.units import MINUTE, describe_duration, to_micros

_LATE_AFTER = 15 * MINUTE
_ENDINGS = {
    "recovered": "back to normal after {}",
    "new level": "settled at a new level after {}",
    "resolved by hand": "closed by hand after {}",
    "withdrawn": "withdrawn, as the data or its rule has changed",
}


class DeliveryError(OffbeatError):
    """Its message is stored and logged, so it never holds the channel's URL."""


class RetryLaterError(DeliveryError):
    """The channel is down or busy. The same request may succeed later."""


class RefusedError(DeliveryError):
    """The channel turned this message down. Someone has to fix something first."""


@dataclass(frozen=True)
class Notice:
    """One transition of one incident."""

    id: int  # The same in every retry.
    attempts: int
    status: Literal["firing", "resolved"]
    incident_id: int
    series_id: int
    metric: str
    labels: dict[str, str]
    kind: str
    summary: str
    started_at: datetime
    ended_at: datetime | None
    ending: str | None
    value: float
    expected: float | None
    lower: float | None
    upper: float | None
    age_micros: int  # Of the incident's last anomalous sample.

    @property
    def text(self) -> str:
        if self.status == "resolved":
            return f"Resolved, {self._outcome or 'for now'}: {self.summary}"
        if self._outcome:
            return f"{self.summary}. Already over: {self._outcome}"
        if self.age_micros > _LATE_AFTER:
            return f"{self.summary}. Reported late: its last anomaly is {describe_duration(self.age_micros)} old"
        return self.summary

    @property
    def _outcome(self) -> str | None:
        if self.ended_at is None or self.ending is None:
            return None
        return _ENDINGS[self.ending].format(describe_duration(to_micros(self.ended_at) - to_micros(self.started_at)))
