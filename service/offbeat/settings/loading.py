"""Finding the settings, and laying their sources over each other."""

import difflib
import hashlib
import ipaddress
import os
import re
import tomllib
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import platformdirs

from offbeat.errors import OffbeatError
from offbeat.rules import Rule, checked_timezone
from offbeat.settings.alerting import Channel, read_channels
from offbeat.settings.parsing import require_known, web_url, within
from offbeat.settings.policy import Policy, RuleEntry, read_rule
from offbeat.settings.scraped import scraped_rules, with_scraped_rules
from offbeat.settings.sources import Source, read_sources

_PLAIN_KEYS = (
    "database_url",
    "data_dir",
    "postgres_bin",
    "host",
    "port",
    "token",
    "public_url",
    "grafana_url",
    "heartbeat_url",
    "max_series",
    "timezone",
)
_LARGEST = {"port": 65535, "max_series": 10**9}
_VARIABLES = {f"OFFBEAT_{key.upper()}": key for key in (*_PLAIN_KEYS, "notify", "config")}


@dataclass(frozen=True)
class Settings:
    database_url: str | None = field(default=None, repr=False)
    data_dir: Path = field(default_factory=lambda: platformdirs.user_data_path("offbeat"))
    postgres_bin: Path | None = None
    host: str = "127.0.0.1"
    port: int = 8470
    token: str | None = field(default=None, repr=False)
    public_url: str | None = None
    grafana_url: str | None = None
    heartbeat_url: str | None = field(default=None, repr=False)
    max_series: int = 1_000_000
    timezone: str = "UTC"
    channels: tuple[Channel, ...] = ()
    rules: tuple[RuleEntry, ...] = ()
    built_in_rules: int = 0  # How many of the first rules are a command's own. They change no score.
    sources: tuple[Source, ...] = ()
    _policies: dict[object, Policy] = field(default_factory=dict, init=False, repr=False, compare=False)

    @property
    def link_base(self) -> str:
        host = "localhost" if self.host in ("0.0.0.0", "::") else self.host
        return (self.public_url or f"http://{f'[{host}]' if ':' in host else host}:{self.port}").rstrip("/")

    @property
    def rules_digest(self) -> str:
        """Of the user's rules alone, which are all that another command can be given."""
        written = (entry.written for entry in self.rules[self.built_in_rules :])
        return hashlib.sha256(repr([self.timezone, *written]).encode()).hexdigest()[:16]

    def policy_for(self, metric: str, labels: Mapping[str, str], alias: str | None = None) -> Policy:
        """A rule for `alias`, another name of the metric, counts too."""
        names = (metric, alias) if alias else (metric,)
        matching = tuple(i for i, e in enumerate(self.rules) if any(e.selector.matches(n, labels) for n in names))
        scraped = scraped_rules(names, labels)
        if (policy := self._policies.get((scraped, matching))) is None:
            entries = [self.rules[i] for i in matching]
            policy = with_scraped_rules(Policy(Rule(timezone=self.timezone)), scraped, entries)
            for entry in entries:
                policy = policy.updated(entry)
            self._policies[scraped, matching] = policy
        return policy

    def has_rule_with(self, section: str, key: str) -> bool:
        """Lets the common case, in which no rule uses a feature, skip it altogether."""
        return any(entry.sections.get(section, {}).get(key) for entry in self.rules)

    def rule_for(self, metric: str, labels: Mapping[str, str]) -> Rule:
        return self.policy_for(metric, labels).rule


def is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host.strip("[]")).is_loopback
    except ValueError:
        return host == "localhost"


def load_settings(
    flags: Mapping[str, object], environment: Mapping[str, str] = os.environ, unused: Collection[str] = ()
) -> Settings:
    """A key of the file that is among the `unused` is left out if it names a variable that is not set."""
    given = _read_environment(environment) | {key: value for key, value in flags.items() if value is not None}
    path = Path(str(given.pop("config"))) if "config" in given else _default_config()
    with within(str(path)):
        document = _read_document(path, environment, unused) if path else {}
        rules = tuple(_rule(number, table) for number, table in enumerate(_tables(document, "rule"), 1))
        sources = read_sources(_tables(document, "source"))
        if isinstance(document.get("notify"), str):
            document["notify"] = [{"url": document["notify"]}]
        channels = read_channels(_tables(document, "notify"))
        plain = {key: _plain(key, value) for key, value in document.items()}
    if "notify" in given:
        channels = read_channels([{"url": given.pop("notify")}])
    plain |= {key: _plain(key, value) for key, value in given.items()}
    return Settings(**plain, channels=channels, rules=rules, sources=sources)


def _default_config() -> Path | None:
    return Path("offbeat.toml") if Path("offbeat.toml").exists() else None


def _read_environment(environment: Mapping[str, str]) -> dict[str, object]:
    for name in environment:
        # Only near misses: orchestrators and neighbours put variables of their own under this prefix.
        near = name.startswith("OFFBEAT_") and difflib.get_close_matches(name, _VARIABLES, 1, cutoff=0.93)
        if near and near != [name]:
            raise OffbeatError(f"unknown variable {name}; did you mean {near[0]}?")
    return {key: environment[name] for name, key in _VARIABLES.items() if environment.get(name)}


def _read_document(path: Path, environment: Mapping[str, str], unused: Collection[str]) -> dict[str, Any]:
    try:
        document = tomllib.loads(path.read_text(encoding="utf-8-sig"))
    except OSError as error:
        raise OffbeatError(str(error.strerror)) from error
    except (ValueError, RecursionError) as error:
        raise OffbeatError(f"not valid TOML in UTF-8: {error}") from error
    require_known(document, (*_PLAIN_KEYS, "notify", "rule", "source"))
    expanded = {}
    for key, value in document.items():
        try:
            expanded[key] = _expand(value, environment)
        except OffbeatError:
            if key not in unused:
                raise
    return expanded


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


def _tables(document: dict[str, Any], key: str) -> list[dict[str, object]]:
    tables = document.pop(key, [])
    if not isinstance(tables, list) or not all(isinstance(table, dict) for table in tables):
        raise OffbeatError(f"write each {key} as a [[{key}]] table")
    return tables


def _rule(number: int, table: dict[str, object]) -> RuleEntry:
    with within(f"rule {number}"):
        return read_rule(table)


def _plain(key: str, value: object) -> Any:
    if most := _LARGEST.get(key):
        if not re.fullmatch(r"[0-9]{1,10}", str(value)) or not 0 < int(str(value)) <= most:
            raise OffbeatError(f"{key} = {value!r}: expected a number from 1 to {most}")
        return int(str(value))
    if not isinstance(value, str) or not value:
        raise OffbeatError(f"{key} must be text, and not empty")
    if key == "timezone":
        return checked_timezone(value)
    if key in ("public_url", "grafana_url", "heartbeat_url"):
        return web_url(key, value)
    try:
        return Path(value).expanduser() if key in ("data_dir", "postgres_bin") else value
    except (RuntimeError, ValueError) as error:
        raise OffbeatError(f"{key} = {value!r}: that user has no home folder") from error
