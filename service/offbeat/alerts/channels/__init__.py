"""One module for each kind of channel."""

import logging
from collections.abc import Callable

from offbeat.alerts.channels import alertmanager, mail, others, pagerduty, slack, webhook
from offbeat.alerts.channels.envelope import Envelope
from offbeat.alerts.message import DeliveryError, RefusedError
from offbeat.settings.channel_urls import Kind

__all__ = ["PAUSE_SECONDS", "Envelope", "send"]

# Between two messages in a row, to stay within what each service documents.
PAUSE_SECONDS: dict[Kind, float] = {"slack": 1.0, "pagerduty": 0.5}

_SENDERS: dict[Kind, Callable[[Envelope], None]] = {
    "webhook": webhook.send,
    "alertmanager": alertmanager.send,
    "slack": slack.send,
    "pagerduty": pagerduty.send,
    "email": mail.send,
    "apprise": others.send,
}

for _library in ("httpx", "httpcore", "urllib3"):
    logging.getLogger(_library).setLevel(logging.ERROR)  # Below that, they log the URLs that they call.


def send(envelope: Envelope) -> None:
    """Raises nothing but DeliveryError."""
    try:
        _SENDERS[envelope.channel.kind](envelope)
    except DeliveryError:
        raise
    except Exception as error:
        raise RefusedError(type(error).__name__) from None  # The type only: its text may quote the URL.
