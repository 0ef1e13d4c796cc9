import argparse
import re
from pathlib import Path

from offbeat.errors import OffbeatError
from offbeat.shipped import DASHBOARDS


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--out", type=Path, required=True, metavar="DIR", help="the folder to write them to")
    parser.add_argument(
        "--datasource", default="offbeat", metavar="UID", help="of your Postgres datasource (default: offbeat)"
    )


def run(arguments: argparse.Namespace) -> None:
    if not re.fullmatch(r"[A-Za-z0-9_-]{1,40}", arguments.datasource):
        raise OffbeatError(
            "--datasource takes a uid: up to 40 letters, digits, - and _, as in the datasource's address"
        )
    try:
        arguments.out.mkdir(parents=True, exist_ok=True)
        for dashboard in sorted(DASHBOARDS.glob("*.json")):
            text = dashboard.read_text(encoding="utf-8").replace('"uid": "offbeat"', f'"uid": "{arguments.datasource}"')
            (arguments.out / dashboard.name).write_text(text, encoding="utf-8")
            print(arguments.out / dashboard.name)
    except OSError as error:
        raise OffbeatError(f"cannot write to {arguments.out}: {error.strerror}") from error
