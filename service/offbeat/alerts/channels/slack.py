"""A Slack incoming webhook."""

import html

from offbeat.alerts.channels.envelope import Envelope
from offbeat.alerts.wording import clip

_MOST_CHARACTERS = 3000
_SIGNS = {"info": "🔵", "warning": "🟠", "critical": "🔴"}


def send(envelope: Envelope) -> None:
    message = envelope.message
    sign = "✅" if message.news == "resolved" else _SIGNS[message.severity]
    # Unescaped, a label holding <!channel> would ping everyone; with mrkdwn on, its * and _ would be eaten.
    text = html.escape(f"{sign} {clip(message.text, _MOST_CHARACTERS)}\n{message.link_lines}", quote=False)
    envelope.post(envelope.channel.url, {"text": text, "mrkdwn": False, "unfurl_links": False})
