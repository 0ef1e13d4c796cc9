import argparse

from offbeat.cli.running import run_everything
from offbeat.cli.up_command import add_arguments

__all__ = ["add_arguments", "run"]


def run(arguments: argparse.Namespace) -> None:
    from offbeat.demo.signals import RULES
    from offbeat.demo.stream import streaming

    arguments.first_rules = RULES
    run_everything(arguments, streaming)
