import argparse

from offbeat.cli.options import add_settings_arguments, settings_from
from offbeat.store.database import open_database, transaction
from offbeat.store.feedback import give_verdict

_EFFECTS = {
    "normal": "The like of it will no longer alert on this series. Larger ones will.",
    "real": "It will be kept out of what this series learns.",
    "new-normal": "This series will take its level from here.",
    "undo": "The verdict is taken back.",
}


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("incident", type=int, metavar="ID", help="as `offbeat incidents` lists it")
    parser.add_argument("verdict", choices=_EFFECTS)
    add_settings_arguments(parser)


def run(arguments: argparse.Namespace) -> None:
    verdict = None if arguments.verdict == "undo" else arguments.verdict.replace("-", " ")
    with open_database(settings_from(arguments)) as engine, transaction(engine) as tx:
        give_verdict(tx, arguments.incident, verdict)
    print(_EFFECTS[arguments.verdict])
