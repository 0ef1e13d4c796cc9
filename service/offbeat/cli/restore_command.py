import argparse
import shlex
from pathlib import Path

from offbeat.cli.options import add_settings_arguments, settings_from
from offbeat.store.backup import restore


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("file", type=Path, metavar="FILE", help="what `offbeat backup` or `pg_dump -Fc` wrote")
    add_settings_arguments(parser)


def run(arguments: argparse.Namespace) -> None:
    restore(settings_from(arguments), arguments.file)
    # Without the same flag, `up` would open the database that was there before. A URL may hold a password.
    flags = ["--data-dir", arguments.data_dir] if arguments.data_dir else []
    flags += ["--config", arguments.config] if arguments.config else []
    same_url = ", with the same --database-url," if arguments.database_url else ""
    print(f"The backup is restored. `{shlex.join(['offbeat', 'up', *flags])}`{same_url} goes on from there.")
