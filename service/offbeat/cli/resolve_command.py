import argparse

from offbeat.alerts.on_call import find_incidents, resolve
from offbeat.cli.on_call_options import add_targets
from offbeat.cli.options import add_settings_arguments, settings_from
from offbeat.store.database import open_database, transaction
from offbeat.text import counted


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_targets(parser)
    add_settings_arguments(parser)


def run(arguments: argparse.Namespace) -> None:
    with open_database(settings_from(arguments)) as engine, transaction(engine) as tx:
        ids = find_incidents(tx, arguments.targets)
        closed = resolve(tx, ids)
    already = f"; {len(ids) - closed:,} had already ended" if closed < len(ids) else ""
    print(f"resolved {counted(closed, 'incident')}{already}")
