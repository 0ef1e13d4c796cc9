"""The arguments that the commands of someone on call share."""

import argparse
import os


def add_targets(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "targets", nargs="+", metavar="ID|SELECTOR", help="an incident, or the open ones of some series"
    )


def add_signature(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--by", default=os.environ.get("USER", ""), metavar="NAME", help="who (default: $USER)")
    parser.add_argument("--comment", default="", metavar="TEXT", help="why")
