"""The inputs that several commands share: files, how to read them, and stored series."""

import argparse
import os
import re
from collections.abc import Iterator
from dataclasses import fields

from offbeat.errors import OffbeatError
from offbeat.ingest.files import FileNamer, FileOptions, NamedSeries, has_file_ending, read_file
from offbeat.rules import checked_timezone
from offbeat.selectors import parse_selector
from offbeat.settings import Settings
from offbeat.settings.shaping import AGGREGATES


def add_file_arguments(parser: argparse.ArgumentParser) -> None:
    """All but `--timezone`, which is also a rule's setting, and which each command adds itself."""
    group = parser.add_argument_group("reading files", "Needed only where a file doesn't make it evident.")
    add = group.add_argument
    add("--metric", metavar="NAME", help="the series' name (default: the file's stem)")
    add("--time", action="append", metavar="COLUMN", help="the column of times, or several: date,hour")
    add("--value", action="append", metavar="COLUMN", help="the column of values, or several: cpu,memory")
    add("--by", action="append", metavar="COLUMN", help="the columns that tell series apart; '' for none")
    add("--step", metavar="DURATION", help="combine rows into one sample a step, such as 15m, 1d or 1mo")
    add("--aggregate", choices=AGGREGATES, help="how --step combines rows")
    add("--time-format", metavar="FORMAT", help="s, ms, us, ns, excel, index, or a pattern such as %%d.%%m.%%Y")
    order = group.add_mutually_exclusive_group()
    for name, meaning in (("day-first", "1 February"), ("month-first", "2 January")):
        order.add_argument(
            f"--{name}", dest="date_order", action="store_const", const=name, help=f"01/02/2024 is {meaning}"
        )
    add("--decimal", choices=("point", "comma"), help="the decimal mark")
    add("--encoding", metavar="NAME", help="such as cp1252 or utf-16 (default: UTF-8)")
    add("--sheet", metavar="NAME", help="a workbook's sheet (default: the first with data)")


def file_options(arguments: argparse.Namespace, timezone: str = "UTC") -> FileOptions:
    """`timezone` applies unless `--timezone` was given."""
    given = {field.name: getattr(arguments, field.name, None) for field in fields(FileOptions)}
    options = {name: tuple(filter(None, item)) if isinstance(item, list) else item for name, item in given.items()}
    options["timezone"] = checked_timezone(given["timezone"] or timezone)
    return FileOptions(**{name: item for name, item in options.items() if item is not None})  # type: ignore[arg-type]


def is_selector(text: str) -> bool:
    """A file wins. What looks like a file's name is taken for one, so that a slip is reported as a missing file.

    >>> [is_selector(text) for text in ('http_requests{path="/"}', "cpu.load", "data/cpu", "cpu.csv", "-")]
    [True, True, False, False, False]
    """
    if os.path.isfile(text) or has_file_ending(text):  # noqa: PTH113 (Path raises where the name is too long.)
        return False
    return re.fullmatch(r"\s*(?:[^\s{/]*\s*\{.*|\w[\w:.-]*)", text, re.DOTALL) is not None


def read_input(text: str, options: FileOptions, settings: Settings) -> Iterator[NamedSeries]:
    """The series of a file, or the stored ones that a selector picks. There is at least one."""
    return _read_stored(text, options, settings) if is_selector(text) else iter(read_file(text, options))


def _read_stored(text: str, options: FileOptions, settings: Settings) -> Iterator[NamedSeries]:
    # Files alone need no database, and its libraries are slow to import.
    from offbeat.store.database import open_database
    from offbeat.store.stored import read_selected

    selector, namer, found = parse_selector(text), FileNamer(), False
    if options.step or options.aggregate:
        raise OffbeatError(f"{text}: no such file, and --step and --aggregate don't apply to stored series")
    with open_database(settings) as engine:
        for metric, labels, times, values in read_selected(engine, selector):
            if len(times):
                found = True
                yield NamedSeries(namer.name(metric, labels), metric, labels, times, values)
    if not found:
        raise OffbeatError(f"{text}: no such file, and no stored series with samples matches it")
