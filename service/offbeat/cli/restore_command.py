import argparse
from pathlib import Path

from offbeat.cli.options import add_settings_arguments, settings_from
from offbeat.store.backup import restore


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("file", type=Path, metavar="FILE", help="what `offbeat backup` or `pg_dump -Fc` wrote")
    add_settings_arguments(parser)


def run(arguments: argparse.Namespace) -> None:
    restore(settings_from(arguments), arguments.file)
    print("The backup is restored. `offbeat up` goes on from there.")
