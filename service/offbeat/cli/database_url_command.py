import argparse

from offbeat.cli.options import add_settings_arguments, settings_from
from offbeat.errors import OffbeatError
from offbeat.store.database import psql_url
from offbeat.store.embedded import running_url


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_settings_arguments(parser)


def run(arguments: argparse.Namespace) -> None:
    settings = settings_from(arguments)
    url = settings.database_url or running_url(settings.data_dir)
    if not url:
        raise OffbeatError(f"the embedded database in {settings.data_dir} is not running; start `offbeat up` first")
    print(psql_url(url))
