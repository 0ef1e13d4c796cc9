import argparse

from offbeat.cli.options import SERVER_FLAGS, add_settings_arguments, settings_from
from offbeat.cli.running import behave_as_a_service, run_server
from offbeat.web.port import claim_port


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_settings_arguments(parser, SERVER_FLAGS)


def run(arguments: argparse.Namespace) -> None:
    behave_as_a_service()
    with claim_port(settings_from(arguments)) as listener:
        run_server(arguments, listener)
