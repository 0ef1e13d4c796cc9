import argparse
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from functools import partial
from uuid import uuid4

import httpx

from offbeat.alerts.channels import Envelope, send
from offbeat.alerts.message import Alert, DeliveryError, Message
from offbeat.cli.options import ALERT_FLAGS, add_settings_arguments, settings_from
from offbeat.errors import OffbeatError
from offbeat.settings.alerting import Channel
from offbeat.units import machine_now

_TEXT = "This is a test of offbeat's alerts. Nothing is wrong."
_KEEPS_ALERTS_OPEN = ("webhook", "alertmanager", "pagerduty")


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("action", choices=["test"], help="send a test message through each channel")
    parser.add_argument("names", nargs="*", metavar="NAME", help="only the channels of these names")
    add_settings_arguments(parser, ALERT_FLAGS, uses=["notify"])


def run(arguments: argparse.Namespace) -> int:
    settings = settings_from(arguments)
    if not settings.channels:
        raise OffbeatError("no channel is set; set OFFBEAT_NOTIFY, or add a [[notify]] table to offbeat.toml")
    names = [channel.name for channel in settings.channels]
    if unknown := [name for name in arguments.names if name not in names]:
        raise OffbeatError(f"no channel is named {unknown[0]!r}; the channels are {', '.join(names)}")
    channels = [channel for channel in settings.channels if channel.name in (arguments.names or names)]
    with httpx.Client() as client, ThreadPoolExecutor(len(channels)) as threads:
        failures = list(threads.map(partial(_try, client, settings.link_base), channels))
    for channel, failure in zip(channels, failures, strict=True):
        print(f"{channel.name} ({channel.kind}): {f'failed: {failure}' if failure else 'sent'}")
    return 1 if any(failures) else 0


def _try(client: httpx.Client, link_base: str, channel: Channel) -> DeliveryError | None:
    now = machine_now()
    alert = Alert("firing", channel.severity, "test", 0, 0, "offbeat_test", {}, _TEXT, link_base, now, now)
    messages = [Message(str(uuid4()), "firing", channel.severity, _TEXT, [], [alert], is_first=True)]
    if channel.kind in _KEEPS_ALERTS_OPEN:
        messages.append(replace(messages[0], news="resolved", alerts=[replace(alert, status="resolved")]))
    try:
        for number, message in enumerate(messages):
            send(Envelope(channel, message, number, link_base, now, client))
    except DeliveryError as error:
        return error
    return None
