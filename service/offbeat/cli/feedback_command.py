import argparse

from offbeat.alerts.on_call import read_incident
from offbeat.cli.options import add_settings_arguments, settings_from
from offbeat.store.database import open_database, transaction
from offbeat.store.feedback import give_verdict

_EFFECTS = {
    "normal": "The like of it will no longer alert on this series. Larger ones will.",
    "real": "It will be kept out of what this series learns.",
    "new-normal": "This series will take its level from here.",
    "undo": "The verdict is taken back.",
}
# The kinds of incident that a setting asks for, and that no verdict overrules.
_RULE_KEYS = {
    "no data": "no_data",
    "odd one out": "peers",
    "above max": "max",
    "below min": "min",
    "source down": "[[source]]",
    "source late": "late_after",
}


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("incident", type=int, metavar="ID", help="as `offbeat incidents` lists it")
    parser.add_argument("verdict", choices=_EFFECTS)
    add_settings_arguments(parser)


def run(arguments: argparse.Namespace) -> None:
    verdict = None if arguments.verdict == "undo" else arguments.verdict.replace("-", " ")
    with open_database(settings_from(arguments)) as engine, transaction(engine) as tx:
        incident = read_incident(tx, arguments.incident)
        give_verdict(tx, incident.id, verdict)
    key = _RULE_KEYS.get(incident.kind)
    if arguments.verdict == "normal" and key:
        print(f"It is ended, but the like of it will alert again. To stop that, change `{key}` in the settings.")
    else:
        print(_EFFECTS[arguments.verdict])
