"""What `forecast` and `analyze` share: their inputs, and tables for a terminal."""

import argparse
import sys
from collections.abc import Iterator, Sequence
from dataclasses import replace

from offbeat.cli.inputs import add_file_arguments, file_options, read_input
from offbeat.cli.options import add_settings_arguments, settings_from
from offbeat.ingest.files import FileOptions, NamedSeries


def add_study_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--period", type=int, metavar="N", help="the season in steps, or 1 for none (default: found)")
    parser.add_argument("--timezone", metavar="ZONE", help="the zone that days and weeks follow, such as Europe/Berlin")
    add_file_arguments(parser)
    add_settings_arguments(parser)


class Reader:
    def __init__(self, arguments: argparse.Namespace) -> None:
        self._settings = settings_from(arguments)
        self._options = file_options(arguments, self._settings.timezone)
        self._given_timezone = bool(arguments.timezone)

    def read(self, source: str) -> Iterator[NamedSeries]:
        return self._read(source, self._options)

    def read_companion(self, source: str) -> Iterator[NamedSeries]:
        """A second input is written in the same manner as the first, but has columns of its own."""
        own_columns = replace(self._options, metric=None, time=(), value=(), by=None, sheet=None)
        return self._read(source, replace(own_columns, step=None, aggregate=None))

    def read_column(self, source: str, column: str) -> Iterator[NamedSeries]:
        """What is wrong with the file's rows is told when its own series are read."""
        return read_input(source, replace(self._options, metric=None, value=(column,), by=()), self._settings)

    def timezone(self, series: NamedSeries) -> str:
        if self._given_timezone:
            return self._options.timezone
        return self._settings.rule_for(series.metric, series.labels).timezone

    def _read(self, source: str, options: FileOptions) -> Iterator[NamedSeries]:
        for series in read_input(source, options, self._settings):
            for note in series.notes:
                print(f"{source}: {note}", file=sys.stderr)
            yield series


def plain_table(rows: Sequence[Sequence[str]]) -> str:
    """
    >>> print(plain_table([["model", "MAE"], ["stl", "12.5"]]))
      model   MAE
      stl    12.5
    """
    first, *widths = (max(map(len, column)) for column in zip(*rows, strict=True))
    return "\n".join("  " + "  ".join([row[0].ljust(first), *map(str.rjust, row[1:], widths)]) for row in rows)
