"""`[[notify]]` tables, and the keys of a rule that say who is told."""

from dataclasses import dataclass, field

from offbeat.errors import OffbeatError
from offbeat.selectors import Selector
from offbeat.settings.parsing import require_known, selector_of, web_url, within
from offbeat.units import HOUR, parse_duration


@dataclass(frozen=True)
class Alerting:
    notify_within: int = field(default=48 * HOUR, metadata={"parse": parse_duration})


@dataclass(frozen=True)
class Channel:
    name: str  # Stands for the channel in tables and logs, since its URL is a secret.
    url: str = field(repr=False)
    selector: Selector = field(default_factory=Selector)


def read_channels(tables: list[dict[str, object]]) -> tuple[Channel, ...]:
    channels = tuple(_channel(number, table) for number, table in enumerate(tables, 1))
    if len({channel.name for channel in channels}) < len(channels):
        raise OffbeatError("two [[notify]] tables have the same name")
    return channels


def _channel(number: int, table: dict[str, object]) -> Channel:
    with within(f"notify {number}"):
        require_known(table, ("url", "match", "name"))
        return Channel(str(table.get("name", f"notify-{number}")), web_url("url", table.get("url")), selector_of(table))
