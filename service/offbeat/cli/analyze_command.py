"""`offbeat analyze`: study one series, and say what was found."""

import argparse
import json
import textwrap
from collections.abc import Iterator
from itertools import islice
from pathlib import Path
from typing import get_args

import numpy as np
import polars as pl
from threadpoolctl import threadpool_limits

from offbeat.analysis.prepare import Aggregate, Fill
from offbeat.cli.loading import loading
from offbeat.cli.outputs import OutputFolder, write_csv
from offbeat.cli.study import Reader, add_study_arguments
from offbeat.errors import OffbeatError
from offbeat.ingest.files import NamedSeries, NoValuesError, file_stem


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("input", metavar="FILE", help="a file, - for standard input, or a selector")
    add("--json", action="store_true", help="print every figure, as one object")
    add("--out", type=Path, metavar="PAGE", help="write a self-contained HTML report")
    add("--csv", type=Path, metavar="FILE", help="write the averages, components and cleaned series, a row a step")
    add("--against", metavar="FILE", help="a second series, for the cross-correlation")
    add("--window", type=int, metavar="N", help="the steps in a moving average (default: a season, or 20)")
    add = parser.add_argument_group("preparing the series").add_argument
    add("--fill", choices=get_args(Fill), default="interpolate", help="how gaps are filled (default: interpolate)")
    add("--resample", metavar="STEP", help="a longer or shorter step, such as 15m, 1d or 1mo")
    add("--resample-by", choices=get_args(Aggregate), default="mean", help="(default: mean)")
    add("--smooth", type=int, default=1, metavar="N", help="study the mean of the last N steps")
    add_study_arguments(parser)


def run(arguments: argparse.Namespace) -> int:
    reader = Reader(arguments)
    for path in filter(None, (arguments.out, arguments.csv)):
        for source in filter(None, (arguments.input, arguments.against)):
            OutputFolder(path.parent, [source]).refuse_input(path)
    series = _only(reader.read(arguments.input), arguments.input)
    other = arguments.against and _only(reader.read_companion(arguments.against), arguments.against)
    with loading():  # Takes seconds, which help and bad input need not wait for.
        from offbeat.analysis.study.figures import study_figures
        from offbeat.analysis.study.whole import Options, study_series
        from offbeat.analysis.study.words import study_words
    preparation = {name: getattr(arguments, name) for name in ("fill", "resample", "resample_by", "smooth")}
    options = Options(
        reader.timezone(series),
        not series.integer_index,
        window=arguments.window,
        period=arguments.period,
        **preparation,
    )
    # The matrices are small, and threads would only wait for each other.
    with threadpool_limits(1):
        study = study_series(series.times, series.values, options, (other.times, other.values) if other else None)
    if arguments.out:
        from offbeat.web.analysis_report import write_analysis_report

        write_analysis_report(arguments.out, series.name, study)
    if arguments.csv:
        write_csv(arguments.csv, pl.DataFrame({"timestamp": series.written_times(study.times), **study.columns}))
    print(json.dumps(study_figures(study)) if arguments.json else _summary(study_words(study)))
    return 0


def _only(found: Iterator[NamedSeries], source: str) -> NamedSeries:
    try:
        first, *others = islice(found, 3)
    except NoValuesError:  # To other commands an error; here it is a finding.
        return NamedSeries(file_stem(Path(source)), "", {}, np.empty(0, np.int64), np.empty(0))
    if others:
        raise OffbeatError(
            f"{source} holds several series ({first.name}, {others[0].name}{', ...' * (len(others) - 1)}): "
            "pick a column with --value, combine rows with --by '' --step, "
            'or narrow the selector, where country="" stands for no such label'
        )
    return first


def _summary(words: dict[str, list[str]]) -> str:
    return "\n".join(
        textwrap.fill(
            " ".join(sentences), 100, initial_indent=f"{topic:14}", subsequent_indent=" " * 14, break_on_hyphens=False
        )
        for topic, sentences in words.items()
    )
