"""`--since` and `--until`, for the commands that take a stretch of time."""

import argparse
from contextlib import suppress
from datetime import datetime
from zoneinfo import ZoneInfo

from offbeat.errors import OffbeatError
from offbeat.units import FAR_FUTURE, FAR_PAST, machine_now, parse_duration, to_micros


def add_time_range(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add(
        "--since", metavar="TIME", help="the first time to include: 2026-01-31, 2026-01-31T08:00Z, or 7d for a week ago"
    )
    add("--until", metavar="TIME", help="the last time to include; a date includes its whole day")


def time_range(arguments: argparse.Namespace, zone: ZoneInfo) -> tuple[int, int]:
    now = machine_now()

    def parse(flag: str, text: str) -> int:
        with suppress(ValueError):
            return now - parse_duration(text)
        try:
            moment = datetime.fromisoformat(text)
        except ValueError:
            raise OffbeatError(
                f"{flag} {text!r}: expected a time such as 2026-01-31T08:00Z, or an age such as 7d"
            ) from None
        if flag == "--until" and len(text) <= len("2026-01-31"):
            moment = datetime.combine(moment, datetime.max.time())
        return to_micros(moment if moment.tzinfo else moment.replace(tzinfo=zone))

    since = parse("--since", arguments.since) if arguments.since is not None else FAR_PAST
    until = parse("--until", arguments.until) if arguments.until is not None else FAR_FUTURE
    if since > until:
        raise OffbeatError("--since is after --until")
    return since, until
