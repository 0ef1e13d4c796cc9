"""`[[notify]]` tables, and the keys of a rule that say who is told."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

from offbeat.errors import OffbeatError
from offbeat.rules import one_of, parse_flag, parse_key
from offbeat.selectors import Selector
from offbeat.settings.channel_urls import Kind, read_channel_url
from offbeat.settings.parsing import require_known, selector_of, within
from offbeat.units import HOUR, MINUTE, parse_duration

SEVERITIES = ("info", "warning", "critical")


def _label_names(written: object) -> tuple[str, ...]:
    if not isinstance(written, list) or not all(isinstance(name, str) and name for name in written):
        raise ValueError('expected a list of label names, such as ["device"]')
    return tuple(sorted(set(written)))


def _budget(written: object) -> int | None:
    if written is False:
        return None
    if type(written) is not int or written < 1:
        raise ValueError("expected a number of messages an hour, or false")
    return written


def _repeat(written: object) -> int:
    if (micros := parse_duration(written)) < MINUTE:
        raise ValueError("expected at least a minute")
    return micros


@dataclass(frozen=True)
class Alerting:
    notify: bool = field(default=True, metadata={"parse": parse_flag})
    severity: str = field(default="warning", metadata={"parse": one_of(*SEVERITIES)})
    group_by: tuple[str, ...] | None = field(default=None, metadata={"parse": _label_names})  # None: the channel's.
    notify_within: int = field(default=48 * HOUR, metadata={"parse": parse_duration})


@dataclass(frozen=True)
class Channel:
    name: str  # Stands for the channel in tables and logs, since its URL is a secret.
    url: str = field(repr=False)
    kind: Kind
    selector: Selector = field(default_factory=Selector)
    severity: str = "info"  # The least that it takes.
    group_by: tuple[str, ...] = ()
    budget: int | None = 30
    repeat: int | None = None

    @property
    def groups_by_itself(self) -> bool:
        return self.kind == "alertmanager"

    def takes(self, severity: str) -> bool:
        return SEVERITIES.index(severity) >= SEVERITIES.index(self.severity)


LOG = Channel("log", "", "log", budget=None)

_OPTIONS: dict[str, Callable[[object], object]] = {
    "severity": one_of(*SEVERITIES),
    "group_by": _label_names,
    "budget": _budget,
    "repeat": _repeat,
}


def read_channels(tables: list[dict[str, object]]) -> tuple[Channel, ...]:
    channels = tuple(_channel(number, table) for number, table in enumerate(tables, 1))
    if len({channel.name for channel in channels}) < len(channels):
        raise OffbeatError("two [[notify]] tables have the same name")
    return channels


def channel_named(channels: tuple[Channel, ...], name: str) -> Channel:
    """What is owed to a channel that has left the settings goes to the log."""
    return next((channel for channel in channels if channel.name == name), LOG)


def _channel(number: int, table: dict[str, object]) -> Channel:
    with within(f"notify {number}"):
        require_known(table, ("url", "match", "name", *_OPTIONS))
        name = str(table.get("name", f"notify-{number}"))
        if name in ("", LOG.name) or not name.isprintable():
            raise OffbeatError(f"name = {name!r}: choose another")
        kind, url = read_channel_url(str(table.get("url", "")))
        options: dict[str, Any] = {"severity": "critical"} if kind == "pagerduty" else {}
        for key in filter(table.__contains__, _OPTIONS):
            if kind == "alertmanager" and key != "severity":
                raise OffbeatError(f"{key} has no effect on Alertmanager, which groups and repeats by itself")
            options[key] = parse_key(key, table[key], _OPTIONS[key])
        return Channel(name, url, kind, selector_of(table), **options)
