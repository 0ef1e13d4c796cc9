import argparse
from importlib.resources import files


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.epilog = 'For example: offbeat roles | psql "$(offbeat database-url)"'


def run(arguments: argparse.Namespace) -> None:
    print((files("offbeat.store") / "roles.sql").read_text(encoding="utf-8"), end="")
