"""A plain URL, which gets the body that Alertmanager sends to its webhook receivers."""

import hashlib
import re
from datetime import UTC, datetime

import httpx

from offbeat.alerts.notice import Notice, RefusedError, RetryLaterError
from offbeat.selectors import series_name

TIMEOUT_SECONDS = 10

_NOT_ENDED = "0001-01-01T00:00:00Z"


def send_webhook(client: httpx.Client, url: str, notice: Notice, receiver: str, link_base: str) -> None:
    body = webhook_body(notice, receiver, link_base)
    headers = {"Idempotency-Key": f"{_fingerprint(notice)}-{notice.id}"}
    try:
        # Streamed, so that a receiver's endless reply is never read.
        with client.stream("POST", url, json=body, headers=headers, timeout=TIMEOUT_SECONDS) as reply:
            pass
    except httpx.TransportError as error:
        raise RetryLaterError(type(error).__name__) from error  # The type only: URLs hold tokens.
    except httpx.InvalidURL as error:
        raise RefusedError("its URL is not valid") from error
    if reply.status_code in (408, 429) or reply.is_server_error:
        raise RetryLaterError(f"HTTP {reply.status_code}")
    if not reply.is_success:
        raise RefusedError(f"HTTP {reply.status_code}")


def webhook_body(notice: Notice, receiver: str, link_base: str) -> dict[str, object]:
    labels = _labels(notice)
    facts = {name: getattr(notice, name) for name in ("incident_id", "kind", "value", "expected", "lower", "upper")}
    annotations = {"summary": notice.text} | {name: str(fact) for name, fact in facts.items() if fact is not None}
    alert = {
        "status": notice.status,
        "labels": labels,
        "annotations": annotations,
        "startsAt": _rfc3339(notice.started_at),
        "endsAt": _rfc3339(notice.ended_at or notice.started_at) if notice.status == "resolved" else _NOT_ENDED,
        "generatorURL": f"{link_base}/incidents/{notice.incident_id}",
        "fingerprint": _fingerprint(notice),
    }
    return {
        "version": "4",
        "groupKey": f"offbeat:{notice.incident_id}",
        "truncatedAlerts": 0,
        "status": notice.status,
        "receiver": receiver,
        "groupLabels": {name: labels[name] for name in ("alertname", "metric")},
        "commonLabels": labels,
        "commonAnnotations": annotations,
        "externalURL": link_base,
        "alerts": [alert],
    }


def _labels(notice: Notice) -> dict[str, str]:
    """Names as every Alertmanager takes them. One that is taken gets a prefix, as in Prometheus."""
    labels = {"alertname": "Anomaly", "metric": notice.metric}
    for written, value in sorted(notice.labels.items()):
        name = re.sub(r"\W|^(?=\d|$)", "_", written, flags=re.ASCII)
        while name in labels:
            name = f"exported_{name}"
        labels[name] = value
    return labels


def _fingerprint(notice: Notice) -> str:
    identity = f"{notice.incident_id} {series_name(notice.metric, notice.labels)}"
    return hashlib.blake2b(identity.encode(), digest_size=8).hexdigest()


def _rfc3339(moment: datetime) -> str:
    return moment.astimezone(UTC).isoformat().replace("+00:00", "Z")
