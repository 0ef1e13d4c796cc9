"""Every other service, through apprise."""

import re

from offbeat.alerts.channels.envelope import Envelope
from offbeat.alerts.message import RetryLaterError
from offbeat.settings.channel_urls import apprise_for

_TYPES = {"info": "info", "warning": "warning", "critical": "failure"}
# Several chat services find mentions, tags and [disguised](links) in plain text. A space of no width breaks them up.
_MARKUP = re.compile(r"@(?=everyone|here)|(?<![a-z0-9])@|<(?=\S)|\](?=\()", re.IGNORECASE)


def send(envelope: Envelope) -> None:
    message = envelope.message
    result = apprise_for(envelope.channel.url).notify(
        body=_MARKUP.sub("\\g<0>\u200b", message.text) + f"\n{message.link_lines}",
        notify_type="success" if message.news == "resolved" else _TYPES[message.severity],
        body_format="text",
    )
    if not result:
        raise RetryLaterError("apprise could not deliver it")  # It does not tell a refusal from an outage.
