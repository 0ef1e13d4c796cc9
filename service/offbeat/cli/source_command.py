import argparse
import sys
import textwrap
from zoneinfo import ZoneInfo

from offbeat.cli.options import add_settings_arguments, settings_from
from offbeat.errors import OffbeatError
from offbeat.ingest.sources import Name, Reader, Samples, TooMuchError, open_reader, zone_of
from offbeat.selectors import series_name
from offbeat.units import HOUR, describe_duration, machine_now, to_datetime

_SHOWN_ROWS = 10
_MOST_STEPS = 4096


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("action", choices=["check"], help="read from each source, and store nothing")
    parser.add_argument("names", nargs="*", metavar="NAME", help="a source's name or metric (default: all)")
    add_settings_arguments(parser, uses=["source"])


def run(arguments: argparse.Namespace) -> int:
    settings = settings_from(arguments)
    if not settings.sources:
        raise OffbeatError("the settings have no [[source]]; add one to offbeat.toml, or name the file with --config")
    wanted = set(arguments.names)
    if unknown := wanted - {name for source in settings.sources for name in (source.name, source.metric)}:
        known = ", ".join(source.name for source in settings.sources)
        raise OffbeatError(f"no source is called {min(unknown)!r}; there are {known}")
    now, failures = machine_now(), 0
    writers: dict[Name, str] = {}
    for source in settings.sources:
        if wanted and not wanted & {source.name, source.metric}:
            continue
        try:
            for name in _check(open_reader(source, zone_of(source, settings)), now):
                if (other := writers.setdefault(name, source.name)) != source.name:
                    raise OffbeatError(f"source {other} also writes {series_name(name.metric, dict(name.labels))}")
        except OffbeatError as error:
            sys.stdout.flush()
            print(f"offbeat: source {source.name}: {error}", file=sys.stderr)
            failures += 1
    return 1 if failures else 0


def _check(reader: Reader, now: int) -> dict[Name, Samples]:
    source, grid = reader.source, reader.grid
    gaps = " and ".join(dict.fromkeys(value.gaps for value in source.values))
    shape = (
        f"a step of {describe_duration(grid.step.micros)} in {grid.zone}, gaps {gaps}" if source.step else "raw rows"
    )
    print(f"Source {source.name}: {shape}")
    due, ready = reader.due(now), reader.ready()
    end = grid.floor(min(due, ready)) if ready > 0 else due
    span = 3 * grid.step.micros if source.step else HOUR
    print(f"\n{textwrap.indent(reader.describe(grid.floor(end - span), end), '    ')}\n", flush=True)
    found = _first_found(reader, end, span)
    _print_rows(found, ZoneInfo(grid.zone))
    warnings = [*reader.advice(now), *filter(None, [reader.warning])]
    if ready < due:
        state = f"complete only until {to_datetime(ready):%Y-%m-%d %H:%M} UTC" if ready > 0 else "not complete"
        warnings.append(f"the ready query says that the data is {state}, so the worker would wait")
    for warning in warnings:
        print(f"Warning: {warning}.")
    print()
    return found


def _first_found(reader: Reader, end: int, span: int) -> dict[Name, Samples]:
    """The latest samples, from as far back as it takes to find some."""
    grid, most = reader.grid, reader.backfill(end)
    longest = _MOST_STEPS * grid.step.micros if reader.source.step else most
    earliest = grid.floor(end - max(most, span))
    while end > earliest:
        start = max(grid.floor(end - span), earliest)
        try:
            if found := reader.read(start, end, {}):
                return found
        except TooMuchError:
            if span <= grid.step.micros:
                raise
            span = longest = max(span // 8, grid.step.micros)
            continue
        end, span = start, min(8 * span, longest)
    reader.warning = reader.warning or f"it gives no samples for the last {describe_duration(most)}"
    return {}


def _print_rows(found: dict[Name, Samples], zone: ZoneInfo) -> None:
    rows = sorted(
        (time, series_name(name.metric, dict(name.labels)), value)
        for name, samples in found.items()
        for time, value in zip(samples.times[:_SHOWN_ROWS].tolist(), samples.values.tolist(), strict=False)
    )[:_SHOWN_ROWS]
    width = max((len(name) for _, name, _ in rows), default=0)
    for time, name, value in rows:
        print(f"    {to_datetime(time).astimezone(zone).isoformat(' ')}  {name:{width}}  {value:.10g}")
    if rows:
        count = sum(len(samples.times) for samples in found.values())
        print(f"\nThe first {len(rows)} of {count:,} recent samples, of {len(found):,} series.")
