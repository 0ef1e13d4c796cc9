import argparse

from offbeat.cli.options import ALERT_FLAGS, SERVER_FLAGS, SERVICE_KEYS, add_settings_arguments
from offbeat.cli.running import run_everything


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_settings_arguments(parser, SERVER_FLAGS, ALERT_FLAGS, uses=SERVICE_KEYS)


def run(arguments: argparse.Namespace) -> None:
    run_everything(arguments)
