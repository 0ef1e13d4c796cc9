import argparse

from offbeat.cli.options import add_settings_arguments, settings_from
from offbeat.store.database import open_database


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_settings_arguments(parser)


def run(arguments: argparse.Namespace) -> None:
    from offbeat.store.schema import migrate

    with open_database(settings_from(arguments), migrated=False) as engine:
        print("The schema is migrated." if migrate(engine) else "The schema is up to date.")
