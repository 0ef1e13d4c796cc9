"""`offbeat relearn`: score stored series again from their history."""

import argparse
import sys
from itertools import chain

from tqdm import tqdm

from offbeat.cli.batch import add_batch_arguments
from offbeat.cli.options import add_settings_arguments, settings_from
from offbeat.cli.running import behave_as_a_service
from offbeat.errors import OffbeatError
from offbeat.selectors import parse_selector, series_name
from offbeat.store.database import open_database, transaction
from offbeat.store.stored import pages_of, require_rules_in_force
from offbeat.units import FAR_PAST


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("match", metavar="SELECTOR", help="the series to relearn; '{}' is all of them")
    add_batch_arguments(parser)
    add_settings_arguments(parser)


def run(arguments: argparse.Namespace) -> int:
    behave_as_a_service(exit_code_on_signal=1)
    selector, settings = parse_selector(arguments.match), settings_from(arguments)
    relearned = failed = 0
    with open_database(settings) as engine:
        require_rules_in_force(engine, settings)
        pages = pages_of(engine, selector, with_derived=True)
        if (first := next(pages, None)) is None:
            raise OffbeatError(f"no stored series matches {arguments.match}")
        from offbeat.cli.batch.catching_up import helping_to_catch_up
        from offbeat.worker.schedule import settle, started_worker

        with (
            helping_to_catch_up(engine, settings, arguments.jobs, arguments.dask),
            started_worker(engine, settings, "import") as (worker, _),
            tqdm(unit=" series", leave=False, disable=None) as progress,
        ):
            # A page at a time, since the alerts of a series wait while it is behind.
            for page in chain([first], pages):
                by_id = {series.id: series for series in page}
                with transaction(engine) as tx:
                    tx.run("ask_for_replay", ids=list(by_id), since=FAR_PAST)
                    tx.run("retry_catch_ups", ids=list(by_id))
                settle(worker)
                with transaction(engine) as tx:
                    failures = tx.rows("list_failed_catch_ups", ids=list(by_id))
                for series_id, error in failures:
                    name = series_name(by_id[series_id].metric, by_id[series_id].labels)
                    tqdm.write(f"offbeat: {name}: {error}", sys.stderr)
                relearned, failed = relearned + len(page) - len(failures), failed + len(failures)
                progress.update(len(page))
    print(f"Relearned {relearned:,} series." + f" {failed:,} failed; the worker will try again." * bool(failed))
    return 1 if failed else 0
