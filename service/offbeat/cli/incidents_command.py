import argparse
import json
from dataclasses import asdict, astuple
from datetime import datetime

from offbeat.alerts.on_call import Incident, list_incidents, noisiest_metrics
from offbeat.cli.columns import print_columns
from offbeat.cli.options import add_settings_arguments, settings_from
from offbeat.errors import OffbeatError
from offbeat.store.database import open_database, transaction


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("match", nargs="?", metavar="SELECTOR", help="only these series")
    period = parser.add_mutually_exclusive_group()
    period.add_argument("--since", default="7d", metavar="DURATION", help="how far back to look (default: 7d)")
    period.add_argument("--open", action="store_true", help="only those that have not ended")
    parser.add_argument("--top", action="store_true", help="count incidents by metric, the noisiest first")
    parser.add_argument("--limit", type=int, default=50, metavar="N", help="the most rows to print (default: 50)")
    parser.add_argument("--json", action="store_true", help="print a JSON array")
    add_settings_arguments(parser)


def run(arguments: argparse.Namespace) -> None:
    if not 0 < arguments.limit < 2**31:
        raise OffbeatError("--limit must be from 1 to 2 billion")
    since = None if arguments.open else arguments.since
    with open_database(settings_from(arguments)) as engine, transaction(engine) as tx:
        read = noisiest_metrics if arguments.top else list_incidents
        found = read(tx, arguments.match, since, arguments.limit + 1)
    shown = found[: arguments.limit]
    if arguments.json:
        print(json.dumps([asdict(row) for row in shown], default=datetime.isoformat, indent=2))
        return
    if not shown:
        print("no open incidents" if arguments.open else f"no incidents in the last {since}")
        return
    headings = ("METRIC", "INCIDENTS", "OPEN", "SERIES") if arguments.top else ("ID", "STATE", "SUMMARY")
    print_columns(headings, [_cells(row) if isinstance(row, Incident) else astuple(row) for row in shown])
    if len(found) > len(shown):
        print("there are more; raise --limit to see them")


def _cells(incident: Incident) -> tuple[object, ...]:
    acked = f"acked by {incident.acked_by}" if incident.acked_by else "acked"
    state = (incident.ending or "ended") if incident.ended_at else acked if incident.acked_at else "open"
    state += "" if incident.rank is None else f", rank {incident.rank:.2f}"
    return incident.id, f"{state} ({incident.unsent_because})" if incident.unsent_because else state, incident.summary
