import argparse

from offbeat.alerts.on_call import acknowledge, find_incidents
from offbeat.cli.on_call_options import add_signature, add_targets
from offbeat.cli.options import add_settings_arguments, settings_from
from offbeat.store.database import open_database, transaction


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_targets(parser)
    add_signature(parser)
    add_settings_arguments(parser)


def run(arguments: argparse.Namespace) -> None:
    with open_database(settings_from(arguments)) as engine, transaction(engine) as tx:
        ids = find_incidents(tx, arguments.targets)
        acknowledge(tx, ids, arguments.by, arguments.comment)
    print(f"acknowledged incident {ids[0]}" if len(ids) == 1 else f"acknowledged {len(ids):,} incidents")
