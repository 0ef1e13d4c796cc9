import argparse
from pathlib import Path

from offbeat.cli.options import add_settings_arguments, settings_from
from offbeat.store.backup import back_up


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("file", type=Path, metavar="FILE", help="where to write it; the service may go on running")
    add_settings_arguments(parser)


def run(arguments: argparse.Namespace) -> None:
    back_up(settings_from(arguments), arguments.file)
    print(f"The backup is in {arguments.file}. Settings are not part of it.")
