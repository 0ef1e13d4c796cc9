import argparse
from functools import partial

from offbeat.cli.options import SERVER_FLAGS, SERVICE_KEYS, add_settings_arguments, settings_from
from offbeat.cli.running import behave_as_a_service, stopping_when_outdated
from offbeat.store.database import open_database
from offbeat.web.port import claim_port


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_settings_arguments(parser, SERVER_FLAGS, uses=SERVICE_KEYS)


def run(arguments: argparse.Namespace) -> None:
    behave_as_a_service()
    settings = settings_from(arguments)
    with claim_port(settings) as listener, open_database(settings) as engine, stopping_when_outdated(engine):
        from offbeat.web.server import serve

        serve(engine, settings, partial(settings_from, arguments), listener)
