"""Alertmanager's API: one alert a series, which it groups and routes by itself."""

import re
from urllib.parse import urlsplit

from offbeat.alerts.channels.envelope import Envelope
from offbeat.alerts.message import Alert, DeliveryError, RetryLaterError, ThrottledError, UnwantedError
from offbeat.units import MINUTE, to_datetime

RESEND_EVERY = MINUTE
RESEND_RESOLVED_FOR = 5 * MINUTE

_PATH = "/api/v2/alerts"
_TRIES_BEFORE_SIFTING = 3  # For a failure that looks like an outage.
# Resolutions are sent, and never lost, so expiry is only a last resort. It must not announce a recovery merely
# because offbeat is being restarted, or is run once an hour.
_LIFETIME = 90 * MINUTE


def send(envelope: Envelope) -> None:
    """All its messages keep one order, so one that it will never take must not go on waiting for another try."""
    alerts = envelope.message.alerts
    if (error := _try(envelope, alerts)) and (unwanted := _sift(envelope, alerts)):
        raise UnwantedError(str(error), unwanted)


def _try(envelope: Envelope, alerts: list[Alert]) -> DeliveryError | None:
    """Returns a failure that lies with the alerts, and raises one that may be the channel's."""
    try:
        _post(envelope, alerts)
    except DeliveryError as error:
        may_pass = isinstance(error, RetryLaterError) and envelope.earlier_tries < _TRIES_BEFORE_SIFTING
        if may_pass or isinstance(error, ThrottledError):
            raise
        _post(envelope, [])
        return error
    return None


def _sift(envelope: Envelope, alerts: list[Alert]) -> list[Alert]:
    """Sends each half apart, and so on. Returns the alerts that fail even alone."""
    unwanted = []
    for half in filter(None, (alerts[: len(alerts) // 2], alerts[len(alerts) // 2 :])):
        if _try(envelope, half):
            unwanted += half if len(half) == 1 else _sift(envelope, half)
    return unwanted


def _post(envelope: Envelope, alerts: list[Alert]) -> None:
    parts, now = urlsplit(envelope.channel.url), envelope.now
    url = parts._replace(path=parts.path.rstrip("/").removesuffix(_PATH) + _PATH).geturl()
    envelope.post(url, [as_posted(alert, now, rfc3339(now + _LIFETIME)) for alert in alerts])


def as_posted(alert: Alert, now: int, firing_until: str) -> dict[str, object]:
    # A sample may be dated a little ahead, and an alert that ends in the future counts as firing.
    start = min(alert.started_at, now)
    end = min(max(alert.ended_at or start, start), now)
    return {
        "labels": labels_of(alert),
        "annotations": annotations_of(alert),
        "startsAt": rfc3339(start),
        "endsAt": rfc3339(end) if alert.status == "resolved" else firing_until,
        "generatorURL": alert.link,
    }


def labels_of(alert: Alert) -> dict[str, str]:
    """Names as every Alertmanager takes them. One that is taken gets a prefix, as in Prometheus."""
    alertname = "Anomaly" if alert.origin == "detector" else alert.origin.title().replace(" ", "")
    labels = {"alertname": alertname, "metric": alert.metric, "severity": alert.severity}
    for written, value in sorted(alert.labels.items()):
        name = re.sub(r"\W|^(?=\d|$)", "_", written, flags=re.ASCII)
        while name in labels:
            name = f"exported_{name}"
        labels[name] = value
    return labels


def annotations_of(alert: Alert) -> dict[str, str]:
    return {"summary": alert.text} | alert.facts | ({"grafana_url": alert.grafana_link} if alert.grafana_link else {})


def rfc3339(micros: int) -> str:
    return to_datetime(micros).isoformat().replace("+00:00", "Z")
