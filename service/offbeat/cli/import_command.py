import argparse
import sys
from pathlib import Path

import numpy as np
from sqlalchemy import Engine
from tqdm import tqdm

from offbeat.alerts.wording import moment
from offbeat.cli.batch import add_batch_arguments
from offbeat.cli.inputs import add_file_arguments, file_options
from offbeat.cli.options import add_settings_arguments, settings_from
from offbeat.cli.running import behave_as_a_service
from offbeat.errors import OffbeatError
from offbeat.ingest.batch import Batch, series_key
from offbeat.ingest.files import FileOptions, Piece, Tally, stream_file
from offbeat.ingest.files.records import gathered, joined_columns
from offbeat.settings import Settings
from offbeat.store.database import Transaction, open_database, transaction
from offbeat.store.directory import Directory
from offbeat.store.inbox import submit
from offbeat.store.stored import has_rules_in_force


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "files", nargs="+", type=Path, metavar="FILE", help="a file of samples, or - for standard input"
    )
    parser.add_argument(
        "--timezone", metavar="ZONE", help="the zone of times written without one (default: the setting)"
    )
    add_batch_arguments(parser)
    add_file_arguments(parser)
    add_settings_arguments(parser)


def run(arguments: argparse.Namespace) -> int:
    from offbeat.store.schema import migrate

    behave_as_a_service(exit_code_on_signal=1)
    settings = settings_from(arguments)
    arguments.timezone = arguments.timezone or settings.timezone
    options = file_options(arguments)
    paths, failures = list(dict.fromkeys(arguments.files)), 0
    with open_database(settings, migrated=settings.database_url is not None) as engine:
        migrate(engine)  # Only the embedded database can need it here, and nobody else administers that.
        for path in paths:
            try:
                print(f"{path}: {_load(engine, settings, path, options)}", flush=True)
            except OffbeatError as error:
                print(f"offbeat: {error}", file=sys.stderr)
                failures += 1
        if failures < len(paths):
            _score(engine, settings, arguments)
    return 1 if failures else 0


def _score(engine: Engine, settings: Settings, arguments: argparse.Namespace) -> None:
    from offbeat.cli.batch.catching_up import helping_to_catch_up
    from offbeat.worker.schedule import work_once

    if not has_rules_in_force(engine, settings):
        print("The samples are queued for the worker, whose rules differ from those that this command was given.")
        return
    if sys.stderr.isatty():
        print("Scoring. If you interrupt this, the next worker will finish it.", file=sys.stderr)
    with helping_to_catch_up(engine, settings, arguments.jobs, arguments.dask):
        work_once(engine, settings, "import")


def _load(engine: Engine, settings: Settings, path: Path, options: FileOptions) -> str:
    """All of a file or, if it turns out to be bad, none of it."""
    tally, directory, series = Tally(), Directory(settings), set[bytes]()
    read = accepted = 0
    shape = "{desc} {percentage:3.0f}%|{bar}| {remaining}"
    with transaction(engine) as tx, tqdm(desc=path.name, total=1, bar_format=shape, leave=False, disable=None) as bar:
        for pieces in gathered(stream_file(path, options, tally)):
            batch = _batch(pieces)
            if not series.issuperset(batch.keys):
                # Committed at once: a tick that met the same new series would wait for the whole file.
                with transaction(engine) as brief:
                    directory.introduce(brief, batch)
            for key, piece in zip(batch.keys, pieces, strict=True):
                if len(piece.times) and settings.policy_for(piece.metric, piece.labels).shaping.aggregate:
                    _require_no_events(tx, path, key, piece)
            accepted += submit(tx, directory, batch, is_history=True)
            read += len(batch.times)
            series.update(batch.keys)
            bar.update(tally.share_read - bar.n)
    if not read:
        raise OffbeatError(f"{path}: found no samples")
    rejected = f" {read - accepted:,} more cannot be used; offbeat.rejected says why." if read > accepted else ""
    return " ".join([f"{accepted:,} samples of {len(series):,} series.{rejected}", *tally.notes()])


def _batch(pieces: list[Piece]) -> Batch:
    times, values, _ = joined_columns(pieces)
    places = np.repeat(np.arange(len(pieces)), [len(piece.times) for piece in pieces])
    return Batch([series_key(piece.metric, piece.labels) for piece in pieces], places, times, values)


def _require_no_events(tx: Transaction, path: Path, key: bytes, piece: Piece) -> None:
    """Events have no identity, so one that is imported again can't be told from another like it."""
    span = {"since": int(piece.times.min()), "until": int(piece.times.max())}
    if tx.row("has_events", key=key.decode(), **span).answer:
        since, until = (moment(time, "UTC") for time in span.values())
        raise OffbeatError(f"{path}: events from {since} to {until} are stored already, and would be counted twice")
