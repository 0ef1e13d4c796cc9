"""`offbeat delete`: delete series, or a stretch of their time."""

import argparse
import sys
from zoneinfo import ZoneInfo

from sqlalchemy import Engine
from tqdm import tqdm

from offbeat.cli.options import add_settings_arguments, settings_from
from offbeat.cli.running import behave_as_a_service
from offbeat.cli.time_range import add_time_range, time_range
from offbeat.errors import OffbeatError
from offbeat.selectors import parse_selector, series_name
from offbeat.store.database import open_database, transaction
from offbeat.store.series import read_series
from offbeat.store.stored import require_rules_in_force
from offbeat.text import counted
from offbeat.units import FAR_FUTURE, FAR_PAST, to_datetime
from offbeat.worker.erasing.plan import Plan, empty_inboxes, make_plan, waves_of
from offbeat.worker.erasing.ranges import delete_range
from offbeat.worker.erasing.whole_series import delete_series
from offbeat.worker.schedule import settle, started_worker

_NAMES_SHOWN = 10
_PATIENCE_SECONDS = 150  # Longer than a frozen process can hold a lock.
_SERIES_A_LOOK_AT_REJECTED = 100_000  # Each look reads the whole table.


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("match", metavar="SELECTOR", help="the series; without a time, they go altogether")
    add_time_range(parser)
    parser.add_argument("--yes", action="store_true", help="don't ask first")
    add_settings_arguments(parser)


def run(arguments: argparse.Namespace) -> int:
    behave_as_a_service(exit_code_on_signal=1)
    selector, settings = parse_selector(arguments.match), settings_from(arguments)
    zone = ZoneInfo(settings.timezone)
    since, until = time_range(arguments, zone)
    with open_database(settings) as engine:
        require_rules_in_force(engine, settings)
        with started_worker(engine, settings, "import") as (worker, _):
            empty_inboxes(worker)
        if (plan := make_plan(engine, selector, since, until)) is None:
            raise OffbeatError(f"no stored series matches {arguments.match}")
        if not plan.ids:
            print(f"Nothing to delete: no series that matches has a sample {_period(plan, zone)}.")
            return 0
        print(*_describe(engine, plan, zone), sep="\n", flush=True)
        if not arguments.yes:
            _confirm()
        with started_worker(engine, settings, "import") as (worker, _):
            if not arguments.yes:
                empty_inboxes(worker)  # Of what came while the question stood.
            _delete(engine, plan)
            if not plan.is_whole:
                settle(worker)
    return 0


def _describe(engine: Engine, plan: Plan, zone: ZoneInfo) -> list[str]:
    with transaction(engine) as tx:
        names = [series_name(s.metric, s.labels) for s in read_series(tx, plan.ids[:_NAMES_SHOWN]).values()]
    if more := len(plan.ids) - len(names):
        names.append(f"and {more:,} more")
    series = f"{len(plan.ids):,} series" + f" ({plan.derived:,} derived from the others)" * bool(plan.derived)
    samples, incidents = counted(plan.samples, "sample"), counted(plan.incidents, "incident")
    if plan.is_whole:
        what = f"This deletes {series}, with {samples} and {incidents}:"
    else:
        what = f"This deletes {samples} {_period(plan, zone)}, where {incidents} began, from {series}:"
    return [what, *(f"  {name}" for name in names)]


def _period(plan: Plan, zone: ZoneInfo) -> str:
    def moment(micros: int) -> str:
        try:
            return f"{to_datetime(micros).astimezone(zone):%Y-%m-%d %H:%M:%S %Z}"
        except OverflowError:
            return "the calendar's edge"

    ends = [("from", plan.since, FAR_PAST), ("through", plan.until, FAR_FUTURE)]
    return " ".join(f"{word} {moment(time)}" for word, time, unbounded in ends if time != unbounded)


def _confirm() -> None:
    if not (sys.stdin and sys.stdin.isatty()):
        raise OffbeatError("nothing was deleted: with no terminal to ask at, it takes --yes")
    print("It cannot be undone. Delete? [y/N] ", end="", file=sys.stderr, flush=True)
    if sys.stdin.readline().strip().lower() not in ("y", "yes"):
        raise OffbeatError("nothing was deleted")


def _delete(engine: Engine, plan: Plan) -> None:
    for ids in waves_of(plan.ids, _SERIES_A_LOOK_AT_REJECTED):
        with transaction(engine) as tx:
            tx.run("delete_rejected_of", ids=ids, since=plan.since, until=plan.until)
    if not plan.is_whole:
        for series_id in tqdm(plan.ids, unit=" series", leave=False, disable=None):
            delete_range(engine, series_id, plan.since, plan.until, _PATIENCE_SECONDS)
        print("Deleted. Scoring what follows again; if you interrupt this, the worker will finish it.", flush=True)
        return
    lingering = 0
    with tqdm(total=len(plan.ids), unit=" series", leave=False, disable=None) as progress:
        for ids in waves_of(plan.ids):
            lingering += delete_series(engine, ids, _PATIENCE_SECONDS)
            progress.update(len(ids))
    print("Deleted." + f" The worker removes {lingering:,} from the list once their alerts resolve." * bool(lingering))
