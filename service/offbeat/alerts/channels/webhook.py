"""A plain URL, which gets the body that Alertmanager sends to its webhook receivers."""

import hashlib
from collections.abc import Sequence

from offbeat.alerts.channels.alertmanager import annotations_of, as_posted, labels_of
from offbeat.alerts.channels.envelope import Envelope
from offbeat.alerts.message import Alert
from offbeat.selectors import series_name
from offbeat.units import FAR_FUTURE

_NOT_ENDED = "0001-01-01T00:00:00Z"


def send(envelope: Envelope) -> None:
    message = envelope.message
    labels = _common([labels_of(alert) for alert in message.alerts])
    words = {"summary": message.title} | ({"description": "\n".join(message.lines)} if message.lines else {})
    body = {
        "version": "4",
        "groupKey": f"offbeat:{message.thread}",
        "truncatedAlerts": message.left_out,
        "status": message.news,
        "receiver": envelope.channel.name,
        "groupLabels": {name: labels[name] for name in ("alertname", "metric") if name in labels},
        "commonLabels": labels,
        "commonAnnotations": _common([annotations_of(alert) for alert in message.alerts]) | words,
        "externalURL": envelope.link_base,
        "alerts": [
            {"status": alert.status, **as_posted(alert, FAR_FUTURE, _NOT_ENDED), "fingerprint": _fingerprint(alert)}
            for alert in message.alerts
        ],
    }
    envelope.post(envelope.channel.url, body, {"Idempotency-Key": envelope.id})


def _common(tables: Sequence[dict[str, str]]) -> dict[str, str]:
    return {name: value for name, value in tables[0].items() if all(table.get(name) == value for table in tables)}


def _fingerprint(alert: Alert) -> str:
    identity = f"{alert.first_incident_id} {series_name(alert.metric, alert.labels)}"
    return hashlib.blake2b(identity.encode(), digest_size=8).hexdigest()
