import argparse
import gzip
import json
import os
import re
import sys
import unicodedata
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO
from zoneinfo import ZoneInfo

import polars as pl

from offbeat.cli.options import add_settings_arguments, settings_from
from offbeat.cli.time_range import add_time_range, time_range
from offbeat.detect.records import Reason
from offbeat.errors import OffbeatError
from offbeat.ingest.files.cells import is_blank, is_figure
from offbeat.selectors import Selector, parse_selector
from offbeat.store.binary import Records
from offbeat.store.database import open_database, transaction
from offbeat.store.export import stream_points
from offbeat.store.series import Series, list_series

_COLUMNS = ("timestamp", "metric", "labels", "value")
_RESULTS = ("expected", "lower", "upper", "score", "anomaly", "reason", "cma", "ema", "trend", "seasonal")


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("selectors", nargs="*", metavar="SELECTOR", help='such as orders{country="DE"} (default: all series)')
    add_time_range(parser)
    add("--results", action="store_true", help="add each sample's band, score and averages")
    add("--out", type=Path, metavar="FILE", help="a .csv or .csv.gz file (default: standard output)")
    add_settings_arguments(parser)


def run(arguments: argparse.Namespace) -> int:
    settings = settings_from(arguments)
    selectors = [parse_selector(text) for text in arguments.selectors] or [Selector()]
    since, until = time_range(arguments, ZoneInfo(settings.timezone))
    out = None if str(arguments.out) == "-" else arguments.out
    if out and re.search(r"(?i)\.(?:tsv|(?:nd)?jsonl?|parquet|xlsx?)(?:\.gz)?$", out.name):
        raise OffbeatError(f"--out {out}: an export is CSV, so name it .csv or .csv.gz")
    columns, count = _COLUMNS + _RESULTS * arguments.results, 0
    with open_database(settings) as engine:
        with transaction(engine) as tx:
            listed = ((selector, s) for selector in selectors for s in list_series(tx, metric=selector.metric))
            chosen = {s.id: s for selector, s in listed if selector.matches(s.metric, s.labels)}
        if not chosen:
            raise OffbeatError(f"no stored series matches {' or '.join(arguments.selectors) or 'at all'}")
        with _opened(out) as file:
            file.write(f"{','.join(columns)}\n".encode())
            for points in stream_points(engine, sorted(chosen), since, until, with_results=arguments.results):
                file.write(_table(points, chosen).select(columns).write_csv(include_header=False).encode())
                count += len(points)
    if out:
        print(f"{out}: {count:,} samples of {len(chosen):,} series.")
    return 0


@contextmanager
def _opened(path: Path | None) -> Iterator[IO[bytes] | gzip.GzipFile]:
    """A file takes its name only once it is whole, so a failed export cannot pass for a good one, or replace it."""
    try:
        if path is None:
            yield sys.stdout.buffer
            sys.stdout.buffer.flush()
            return
        is_special = path.exists() and not path.is_file()
        partial = path if is_special else path.with_name(f".{path.name}.{os.getpid()}")
        try:
            with gzip.GzipFile(partial, "wb", 3) if path.suffix.lower() == ".gz" else partial.open("wb") as file:
                yield file
            if not is_special:
                partial.replace(path)
        finally:
            if not is_special:
                partial.unlink(missing_ok=True)
    except BrokenPipeError:
        # As under `head`. Python would try to flush once more on its way out.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
    except OSError as error:
        raise OffbeatError(f"cannot write {path or 'to standard output'}: {error.strerror}") from error


def _table(points: Records, catalogue: dict[int, Series]) -> pl.DataFrame:
    table = pl.DataFrame({name: points[name] for name in points.dtype.names or ()}).fill_nan(None)
    present = [catalogue[series_id] for series_id in table["series_id"].unique()]
    series_id, time = pl.col("series_id"), pl.col("time").cast(pl.Datetime("us"))
    table = table.with_columns(
        timestamp=time.dt.to_string("%Y-%m-%dT%H:%M:%S%.fZ"),
        metric=series_id.replace_strict({series.id: _metric_cell(series.metric) for series in present}),
        labels=series_id.replace_strict({series.id: _json_cell(series.labels) for series in present}),
    )
    if "reason" not in table:
        return table
    words = {reason.value: reason.words if reason else None for reason in Reason}
    reason = pl.col("reason")
    return table.with_columns(anomaly=(reason > 0).cast(pl.Int8), reason=reason.replace_strict(words))


def _metric_cell(metric: str) -> str:
    """A name that a spreadsheet or `import` could take for a formula, a number or a blank stands in quotes.

    >>> print(*map(_metric_cell, ["cpu.load", "=1+1", "404", "null"]))
    cpu.load "=1+1" "404" "null"
    """
    is_plain = re.fullmatch(r"[A-Za-z_][\w:.-]*", metric, re.ASCII) and not is_figure(metric) and not is_blank(metric)
    return metric if is_plain else _json_cell(metric)


def _json_cell(content: object) -> str:
    """It starts with a brace or a quote, and so is text to a spreadsheet, even one that splits at semicolons."""
    text = json.dumps(content, ensure_ascii=False, sort_keys=True)
    if not text.isprintable() or not unicodedata.is_normalized("NFC", text):
        text = json.dumps(content, sort_keys=True)  # Escaped, or `import` would tidy it into other text.
    return text.replace(";", r"\u003b")
