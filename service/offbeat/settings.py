"""Settings: flags, then the environment, then offbeat.toml."""

import difflib
import ipaddress
import os
import re
import tomllib
from collections.abc import Collection, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

import platformdirs

from offbeat.errors import OffbeatError
from offbeat.rules import SETTINGS, Rule, parse_flag
from offbeat.selectors import Selector, parse_selector
from offbeat.units import HOUR, parse_duration

_PLAIN_KEYS = ("database_url", "data_dir", "postgres_bin", "host", "port", "token", "public_url", "timezone")
_VARIABLES = {f"OFFBEAT_{key.upper()}": key for key in (*_PLAIN_KEYS, "notify", "config")}
_POLICY_KEYS = {"counter": parse_flag, "notify_within": parse_duration}


@dataclass(frozen=True)
class Policy:
    """All that the rules say about one series."""

    rule: Rule = field(default_factory=Rule)
    counter: bool = False
    notify_within: int = 48 * HOUR


@dataclass(frozen=True)
class RuleEntry:
    selector: Selector
    scoring: dict[str, object]
    policy: dict[str, Any]


@dataclass(frozen=True)
class Channel:
    name: str  # Stands for the channel in tables and logs, since its URL is a secret.
    url: str = field(repr=False)
    selector: Selector = field(default_factory=Selector)


@dataclass(frozen=True)
class Settings:
    database_url: str | None = field(default=None, repr=False)
    data_dir: Path = field(default_factory=lambda: platformdirs.user_data_path("offbeat"))
    postgres_bin: Path | None = None
    host: str = "127.0.0.1"
    port: int = 8470
    token: str | None = field(default=None, repr=False)
    public_url: str | None = None
    timezone: str = "UTC"
    channels: tuple[Channel, ...] = ()
    rules: tuple[RuleEntry, ...] = ()
    _policies: dict[tuple[int, ...], Policy] = field(default_factory=dict, init=False, repr=False, compare=False)

    @property
    def link_base(self) -> str:
        host = "localhost" if self.host in ("0.0.0.0", "::") else self.host
        return (self.public_url or f"http://{f'[{host}]' if ':' in host else host}:{self.port}").rstrip("/")

    def policy_for(self, metric: str, labels: Mapping[str, str]) -> Policy:
        matching = tuple(i for i, entry in enumerate(self.rules) if entry.selector.matches(metric, labels))
        if matching not in self._policies:
            policy = Policy(Rule(timezone=self.timezone))
            for entry in (self.rules[i] for i in matching):
                policy = replace(policy, rule=policy.rule.updated(entry.scoring), **entry.policy)
            self._policies[matching] = policy
        return self._policies[matching]

    def rule_for(self, metric: str, labels: Mapping[str, str]) -> Rule:
        return self.policy_for(metric, labels).rule


def is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host.strip("[]")).is_loopback
    except ValueError:
        return host == "localhost"


def load_settings(flags: Mapping[str, object], environment: Mapping[str, str] = os.environ) -> Settings:
    given = _read_environment(environment) | {key: value for key, value in flags.items() if value is not None}
    path = Path(str(given.pop("config"))) if "config" in given else _default_config()
    with _within(str(path)):
        document = _read_document(path, environment) if path else {}
        rules = tuple(_rule(number, table) for number, table in _tables(document, "rule"))
        if isinstance(document.get("notify"), str):
            document["notify"] = [{"url": document["notify"]}]
        channels = tuple(_channel(number, table) for number, table in _tables(document, "notify"))
        if len({channel.name for channel in channels}) < len(channels):
            raise OffbeatError("two [[notify]] tables have the same name")
        plain = {key: _plain(key, value) for key, value in document.items()}
    if "notify" in given:
        channels = (Channel("notify-1", _web_url("the notify URL", given.pop("notify"))),)
    plain |= {key: _plain(key, value) for key, value in given.items()}
    return Settings(**plain, channels=channels, rules=rules)


def _default_config() -> Path | None:
    return Path("offbeat.toml") if Path("offbeat.toml").exists() else None


@contextmanager
def _within(place: str) -> Iterator[None]:
    try:
        yield
    except OffbeatError as error:
        raise OffbeatError(f"{place}: {error}") from error


def _read_environment(environment: Mapping[str, str]) -> dict[str, object]:
    for name in environment:
        # Only near misses: orchestrators and neighbours put variables of their own under this prefix.
        near = name.startswith("OFFBEAT_") and difflib.get_close_matches(name, _VARIABLES, 1, cutoff=0.93)
        if near and near != [name]:
            raise OffbeatError(f"unknown variable {name}; did you mean {near[0]}?")
    return {key: environment[name] for name, key in _VARIABLES.items() if environment.get(name)}


def _read_document(path: Path, environment: Mapping[str, str]) -> dict[str, Any]:
    try:
        document = tomllib.loads(path.read_text(encoding="utf-8-sig"))
    except OSError as error:
        raise OffbeatError(str(error.strerror)) from error
    except ValueError as error:
        raise OffbeatError(f"not valid TOML in UTF-8: {error}") from error
    _require_known(document, (*_PLAIN_KEYS, "notify", "rule"))
    return {key: _expand(value, environment) for key, value in document.items()}


def _expand(value: object, environment: Mapping[str, str]) -> object:
    def look_up(reference: re.Match[str]) -> str:
        if reference[1] not in environment:
            raise OffbeatError(f"the environment variable {reference[1]} is not set")
        return environment[reference[1]]

    if isinstance(value, list):
        return [_expand(item, environment) for item in value]
    if isinstance(value, dict):
        return {key: _expand(item, environment) for key, item in value.items()}
    return re.sub(r"\$\{(\w+)\}", look_up, value) if isinstance(value, str) else value


def _require_known(table: Mapping[str, object], known: Collection[str]) -> None:
    for key in table:
        if key not in known:
            nearest = difflib.get_close_matches(key, known, 1, cutoff=0)[0]
            raise OffbeatError(f"unknown key {key!r}; the nearest known one is {nearest!r}")


def _tables(document: dict[str, Any], key: str) -> Iterator[tuple[int, dict[str, object]]]:
    tables = document.pop(key, [])
    if not isinstance(tables, list) or not all(isinstance(table, dict) for table in tables):
        raise OffbeatError(f"write each {key} as a [[{key}]] table")
    return enumerate(tables, 1)


def _selector(table: Mapping[str, object]) -> Selector:
    return parse_selector(str(table["match"])) if "match" in table else Selector()


def _rule(number: int, table: dict[str, object]) -> RuleEntry:
    with _within(f"rule {number}"):
        _require_known(table, ("match", *SETTINGS, *_POLICY_KEYS))
        scoring = {key: value for key, value in table.items() if key in SETTINGS}
        Rule().updated(scoring)  # A bad value must fail now, and not when the first series matches.
        policy: dict[str, Any] = {}
        for key in table.keys() & _POLICY_KEYS.keys():
            try:
                policy[key] = _POLICY_KEYS[key](table[key])
            except ValueError as error:
                raise OffbeatError(f"{key} = {table[key]!r}: {error}") from error
        return RuleEntry(_selector(table), scoring, policy)


def _channel(number: int, table: dict[str, object]) -> Channel:
    with _within(f"notify {number}"):
        _require_known(table, ("url", "match", "name"))
        return Channel(str(table.get("name", f"notify-{number}")), _web_url("url", table.get("url")), _selector(table))


def _web_url(what: str, value: object) -> str:
    try:
        parts = urlsplit(str(value))
        usable = parts.scheme in ("http", "https") and parts.hostname and parts.port != 0 and str(value).isprintable()
    except ValueError:
        usable = False
    if not usable:
        raise OffbeatError(f"{what} must be an http:// or https:// URL")
    return str(value)


def _plain(key: str, value: object) -> Any:
    if key == "port":
        if not re.fullmatch(r"[0-9]{1,5}", str(value)) or not 0 < int(str(value)) < 2**16:
            raise OffbeatError(f"port = {value!r}: expected a number from 1 to 65535")
        return int(str(value))
    if not isinstance(value, str) or not value:
        raise OffbeatError(f"{key} must be text, and not empty")
    if key == "timezone":
        return Rule().updated({key: value}).timezone
    if key == "public_url":
        return _web_url(key, value)
    return Path(value).expanduser() if key in ("data_dir", "postgres_bin") else value
