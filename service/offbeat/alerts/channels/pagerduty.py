"""PagerDuty's Events API v2. A thread is one alert there."""

from urllib.parse import urlsplit

from offbeat.alerts.channels.alertmanager import rfc3339
from offbeat.alerts.channels.envelope import Envelope
from offbeat.alerts.wording import clip

_PATH = "/v2/enqueue"
_ACTIONS = {"firing": "trigger", "acknowledged": "acknowledge", "resolved": "resolve"}
_MOST_CHARACTERS = 1024


def send(envelope: Envelope) -> None:
    message, parts = envelope.message, urlsplit(envelope.channel.url)
    routing_key, _, host = parts.netloc.rpartition("@")
    event: dict[str, object] = {
        "routing_key": routing_key,
        "event_action": _ACTIONS[message.news],
        "dedup_key": f"offbeat-{message.thread}",
    }
    if message.news == "firing":
        largest = {f"{i:02}": clip(line, _MOST_CHARACTERS) for i, line in enumerate(message.lines, 1)}
        event["links"] = [{"href": link, "text": title} for title, link in message.links.items()]
        event["payload"] = {
            "summary": clip(message.title, _MOST_CHARACTERS),
            "source": "offbeat",
            "severity": message.severity,
            "timestamp": rfc3339(min(alert.started_at for alert in message.alerts)),
            "custom_details": largest or message.alerts[0].facts,
        }
    envelope.post(f"{parts.scheme}://{host}{parts.path.rstrip('/').removesuffix(_PATH)}{_PATH}", event)
