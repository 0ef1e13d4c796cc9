import argparse
import signal

from offbeat.cli.loading import loading
from offbeat.cli.options import ALERT_FLAGS, SERVICE_KEYS, add_settings_arguments, settings_from
from offbeat.cli.running import behave_as_a_service, stopping_when_outdated, working
from offbeat.store.database import open_database


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--once", action="store_true", help="score all that waits, send what is due, and exit")
    add_settings_arguments(parser, ALERT_FLAGS, uses=SERVICE_KEYS)


def run(arguments: argparse.Namespace) -> None:
    behave_as_a_service(exit_code_on_signal=int(arguments.once))
    settings = settings_from(arguments)
    with open_database(settings) as engine:
        if arguments.once:
            with loading():
                from offbeat.worker.schedule import work_once

            work_once(engine, settings, "once")
        else:
            with stopping_when_outdated(engine), working(engine, settings, arguments):
                signal.pause()
