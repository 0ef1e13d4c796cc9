"""The flags that stand for settings."""

import argparse
from collections.abc import Collection
from dataclasses import replace

from offbeat.settings import Settings, load_settings
from offbeat.settings.policy import read_rule

_DATABASE_FLAGS = {
    "config": ("FILE", "the settings file (default: ./offbeat.toml, if it exists)"),
    "database_url": ("URL", "the Postgres to use (default: an embedded one)"),
    "data_dir": ("DIR", "where the embedded Postgres keeps its data"),
}
SERVER_FLAGS = {
    "host": ("HOST", "the address to listen on (default: 127.0.0.1; any other needs OFFBEAT_TOKEN)"),
    "port": ("PORT", "the port to listen on (default: 8470)"),
}
ALERT_FLAGS = {
    "notify": ("URL", "the channel that gets alerts (default: the log)"),
    "public_url": ("URL", "the base of links in alerts (default: the listening address)"),
}
# Only the service uses all of these. A backup from cron, or a look from a second terminal, needs none of their secrets.
SERVICE_KEYS = frozenset({"source", "notify", "token", "heartbeat_url"})


def add_settings_arguments(
    parser: argparse.ArgumentParser, *more: dict[str, tuple[str, str]], uses: Collection[str] = ()
) -> None:
    parser.set_defaults(unused_keys=SERVICE_KEYS.difference(uses))
    group = parser.add_argument_group("settings")
    for flags in (_DATABASE_FLAGS, *more):
        for key, (placeholder, meaning) in flags.items():
            group.add_argument(f"--{key.replace('_', '-')}", metavar=placeholder, help=meaning)


def settings_from(arguments: argparse.Namespace) -> Settings:
    """A command's own `first_rules` come before the user's, which may override them."""
    flags = {key: getattr(arguments, key, None) for key in _DATABASE_FLAGS | SERVER_FLAGS | ALERT_FLAGS}
    settings = load_settings(flags, unused=getattr(arguments, "unused_keys", ()))
    first_rules = getattr(arguments, "first_rules", ())
    return replace(settings, rules=(*map(read_rule, first_rules), *settings.rules), built_in_rules=len(first_rules))
