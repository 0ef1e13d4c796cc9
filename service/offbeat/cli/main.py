"""The `offbeat` command."""

import argparse
import atexit
import gc
import os
import sys
from collections.abc import Sequence
from contextlib import suppress
from importlib import import_module
from typing import NoReturn

from offbeat.cli.loading import loading
from offbeat.errors import OffbeatError

# Each is a module of this package, with `add_arguments(parser)` and `run(arguments)`, imported only when chosen.
COMMANDS = {
    "up": "migrate, then run the HTTP server and the worker until stopped",
    "demo": "up, with sample series that keep streaming",
    "migrate": "create or upgrade the schema",
    "serve": "run the HTTP server alone",
    "worker": "run the worker alone",
    "import": "load history from files",
    "relearn": "score stored series again from their history",
    "backtest": "replay files or stored series through the detector",
    "forecast": "forecast files or stored series, or compare the models",
    "analyze": "study one series: trend, season, stationarity, outliers",
    "export": "write stored series to a file",
    "delete": "delete series, or a stretch of their time",
    "source": "check a [[source]]: its query and first rows",
    "incidents": "list incidents, or the noisiest metrics",
    "ack": "acknowledge an incident",
    "resolve": "close an incident by hand",
    "feedback": "say that an incident was normal, real, or the new normal",
    "silence": "quiet some series for a time",
    "notify": "try each channel",
    "status": "show backlog, workers, series and deliveries; fail when unhealthy",
    "backup": "write the database to a file",
    "restore": "read a backup into an empty database",
    "database-url": "print the URL of the database in use, for psql",
    "grafana": "write the dashboards, for a Grafana of your own",
    "roles": "print the SQL for a reader and a writer role",
}


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        self.exit(2, f"{self.prog}: {message} (see {self.prog} --help)\n")


class _Version(argparse.Action):
    def __call__(self, parser: argparse.ArgumentParser, *_: object, **__: object) -> NoReturn:
        from importlib.metadata import version  # Too slow an import for every command.

        print(f"offbeat {version('offbeat')}")
        parser.exit()


def main(words: Sequence[str] | None = None) -> NoReturn:
    words = sys.argv[1:] if words is None else words
    atexit.register(gc.freeze)  # Or Python would search every library for garbage on its way out.
    parser = _Parser(prog="offbeat", description="Anomaly alerts for any time series in Postgres.")
    parser.add_argument("--version", action=_Version, nargs=0, help="show the version and exit")
    commands = parser.add_subparsers(required=True, metavar="COMMAND")
    try:
        for name, summary in COMMANDS.items():
            command = commands.add_parser(name, help=summary, description=f"{summary[0].upper()}{summary[1:]}.")
            if name in words[:1]:
                with loading():
                    module = import_module(f"offbeat.cli.{name.replace('-', '_')}_command")
                module.add_arguments(command)
                command.set_defaults(run=module.run)
        arguments = parser.parse_args(words or ["--help"])
        sys.exit(arguments.run(arguments))
    except OffbeatError as error:
        sys.exit(f"offbeat: {error}")
    except KeyboardInterrupt:
        with suppress(OSError):
            sys.stdout.flush()
        os._exit(130)  # All has been unwound, and an ordinary exit would wait for the threads that are still at work.
