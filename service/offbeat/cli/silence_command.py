import argparse

from offbeat.alerts.on_call import add_silence, end_silence, list_silences
from offbeat.alerts.silences import Silence
from offbeat.alerts.wording import moment
from offbeat.cli.columns import print_columns
from offbeat.cli.on_call_options import add_signature
from offbeat.cli.options import add_settings_arguments, settings_from
from offbeat.errors import OffbeatError
from offbeat.store.database import open_database, transaction
from offbeat.store.series import list_series
from offbeat.units import FAR_FUTURE

_WHEN = ("duration", "starts_at", "ends_at", "every")


def add_arguments(parser: argparse.ArgumentParser) -> None:
    action = parser.add_mutually_exclusive_group()
    action.add_argument("match", nargs="?", metavar="SELECTOR", help="the series to quiet; without it, list silences")
    action.add_argument("--end", type=int, metavar="ID", help="end a silence now")
    parser.add_argument("--for", dest="duration", metavar="DURATION", help="how long, such as 2h")
    parser.add_argument("--from", dest="starts_at", metavar="TIME", help="when it starts (default: now)")
    parser.add_argument("--until", dest="ends_at", metavar="TIME", help='when it ends, such as "2026-03-02 14:00"')
    parser.add_argument(
        "--every", metavar="WINDOW", help='such as "day 02:00-03:30", "mon-fri 22:00-06:00" or "sat,sun"'
    )
    parser.add_argument("--timezone", metavar="ZONE", help="the zone of those times (default: the settings')")
    add_signature(parser)
    add_settings_arguments(parser)


def run(arguments: argparse.Namespace) -> None:
    when = {name: getattr(arguments, name) for name in _WHEN}
    if arguments.match is None and any(when.values()):
        raise OffbeatError("name the series to silence with a selector; '{}' is all of them")
    settings = settings_from(arguments)
    with open_database(settings) as engine, transaction(engine) as tx:
        if arguments.end is not None:
            end_silence(tx, arguments.end)
            print(f"ended silence {arguments.end}")
        elif arguments.match is not None:
            zone = arguments.timezone or settings.timezone
            silence = add_silence(
                tx, arguments.match, timezone=zone, by=arguments.by, comment=arguments.comment, **when
            )
            count = sum(series.is_selected_by(silence.series) for series in list_series(tx))
            print(f"silence {silence.id}: {_period(silence)}; it matches {count:,} series now")
        elif silences := list_silences(tx):
            rows = [(s.id, s.selector, _period(s), s.created_by, s.comment) for s in silences]
            print_columns(("ID", "SERIES", "WHEN", "BY", "COMMENT"), rows)
        else:
            print("no silences")


def _period(silence: Silence) -> str:
    every = f"every {silence.every} {silence.timezone}, " if silence.every else ""
    until = "" if silence.ends_at == FAR_FUTURE else f" until {moment(silence.ends_at, silence.timezone)}"
    return f"{every}from {moment(silence.starts_at, silence.timezone)}{until}"
