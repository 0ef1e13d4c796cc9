import argparse
import sys
from pathlib import Path

from sqlalchemy import Engine
from tqdm import tqdm

from offbeat.cli.inputs import add_file_arguments, file_options
from offbeat.cli.options import add_settings_arguments, settings_from
from offbeat.cli.running import behave_as_a_service
from offbeat.errors import OffbeatError
from offbeat.ingest.batch import Batch
from offbeat.ingest.files import FileOptions, Tally, stream_file
from offbeat.settings import Settings
from offbeat.store.database import open_database, transaction
from offbeat.store.inbox import Directory, submit


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "files", nargs="+", type=Path, metavar="FILE", help="a file of samples, or - for standard input"
    )
    parser.add_argument(
        "--timezone", metavar="ZONE", help="the zone of times written without one (default: the setting)"
    )
    add_file_arguments(parser)
    add_settings_arguments(parser)


def run(arguments: argparse.Namespace) -> int:
    from offbeat.store.schema import migrate
    from offbeat.worker.schedule import work_once

    behave_as_a_service(exit_code_on_signal=1)
    settings = settings_from(arguments)
    arguments.timezone = arguments.timezone or settings.timezone
    options = file_options(arguments)
    failures = 0
    with open_database(settings, migrated=settings.database_url is not None) as engine:
        migrate(engine)  # Only the embedded database can need it here, and nobody else administers that.
        for path in arguments.files:
            try:
                print(f"{path}: {_load(engine, settings, path, options)}", flush=True)
            except OffbeatError as error:
                print(f"offbeat: {error}", file=sys.stderr)
                failures += 1
        if failures < len(arguments.files):
            if sys.stderr.isatty():
                print("Scoring. If you interrupt this, the next worker will finish it.", file=sys.stderr)
            work_once(engine, settings, "import")
    return 1 if failures else 0


def _load(engine: Engine, settings: Settings, path: Path, options: FileOptions) -> str:
    """All of a file or, if it turns out to be bad, none of it."""
    tally, directory, series = Tally(), Directory(settings), set()
    read = accepted = 0
    shape = "{desc} {percentage:3.0f}%|{bar}| {remaining}"
    with transaction(engine) as tx, tqdm(desc=path.name, total=1, bar_format=shape, leave=False, disable=None) as bar:
        for piece in stream_file(path, options, tally):
            batch = Batch.of_series(piece.metric, piece.labels, piece.times, piece.values)
            accepted += submit(tx, directory, batch, is_history=True)
            read += len(piece.times)
            series.add(piece.series_key)
            bar.update(tally.share_read - bar.n)
    if not read:
        raise OffbeatError(f"{path}: found no samples")
    rejected = f" {read - accepted:,} more cannot be used; offbeat.rejected says why." if read > accepted else ""
    return " ".join([f"{accepted:,} samples of {len(series):,} series.{rejected}", *tally.notes()])
