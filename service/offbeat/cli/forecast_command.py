"""`offbeat forecast`: write each series' next steps, or rank the models on its last ones."""

import argparse
import math
import sys
from collections.abc import Iterator
from pathlib import Path

import polars as pl
from threadpoolctl import threadpool_limits

from offbeat.cli.outputs import OutputFolder, write_csv
from offbeat.cli.study import Reader, add_study_arguments, plain_table
from offbeat.errors import OffbeatError
from offbeat.forecast.ahead import History, Regressors, forecast_ahead
from offbeat.forecast.compare import MEASURES, Errors, compare_models
from offbeat.forecast.models import MODELS, check_settings
from offbeat.forecast.task import Settings
from offbeat.ingest.files import FileNamer, NamedSeries


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("inputs", nargs="+", metavar="FILE", help="a file, - for standard input, or a selector")
    add("--horizon", type=int, metavar="N", help="how many steps to forecast")
    add("--out", type=Path, metavar="DIR", help="where to write a CSV file for each series")
    add("--model", choices=MODELS, default="auto", metavar="M", help=f"{', '.join(MODELS)} (default: auto)")
    add("--log", action="store_true", help="fit on logs, shifting a series that isn't positive")
    add("--exog", action="append", default=[], metavar="FILE", help="regressors that cover history and horizon")
    add("--exog-column", action="append", default=[], metavar="COLUMN", help="the same, from the input's own rows")
    add("--order", type=_order, metavar="p,d,q[,P,D,Q]", help="arima's order (default: searched)")
    add("--criterion", choices=("aic", "aicc", "bic"), default="aicc", help="what that search minimises")
    add = parser.add_argument_group("comparing models").add_argument
    add("--compare", action="store_true", help="rank the models on the last 20%% of each series")
    add("--origins", type=int, metavar="N", help="test on N successive stretches of --horizon steps instead")
    add("--rank-by", choices=MEASURES, default="rmse", help="the measure to sort by (default: rmse)")
    add("--models", type=lambda text: text.split(","), default=[], metavar="M,M", help="(default: all but the extras)")
    add_study_arguments(parser)


def run(arguments: argparse.Namespace) -> int:
    command, failed = _Command(arguments), False
    # The matrices are small, and threads would only wait for each other.
    with threadpool_limits(1):
        for source in arguments.inputs:
            for error in command.process(source):
                failed = True
                print(f"offbeat: {error}", file=sys.stderr)
    return int(failed)


class _Command:
    def __init__(self, arguments: argparse.Namespace) -> None:
        self._arguments = arguments
        self._settings = Settings(
            arguments.model, arguments.log, arguments.period, arguments.order, arguments.criterion
        )
        _check(arguments, self._settings)
        self._reader = Reader(arguments)
        companions = (one for source in arguments.exog for one in self._reader.read_companion(source))
        namer = FileNamer()
        self._exog = {namer.name(one.metric, one.labels): (one.times, one.values) for one in companions}
        self._folder = OutputFolder(arguments.out, arguments.inputs) if arguments.out else None

    def process(self, source: str) -> Iterator[str]:
        """Yields what went wrong; one bad series stops no other."""
        try:
            columns = {name: next(self._reader.read_column(source, name)) for name in self._arguments.exog_column}
            exog = self._exog | {name: (one.times, one.values) for name, one in columns.items()}
            regressors = {name.casefold() for name in columns}
            for series in self._reader.read(source):
                if series.metric.casefold() in regressors:
                    continue
                try:
                    if self._arguments.compare:
                        self._compare(series, exog, source)
                    if self._folder and self._arguments.horizon:
                        self._forecast(series, exog, self._claim(self._folder, series.name, source))
                except OffbeatError as error:
                    yield f"{series.name}: {error}"
        except OffbeatError as error:
            yield str(error)

    def _claim(self, folder: OutputFolder, name: str, source: str) -> Path:
        path = folder.claim(name, source)
        for regressor in self._arguments.exog:
            OutputFolder(folder.folder, [regressor]).refuse_input(path)
        return path

    def _forecast(self, series: NamedSeries, exog: Regressors, path: Path) -> None:
        horizon, timezone, dated = self._arguments.horizon, self._reader.timezone(series), not series.integer_index
        ahead = forecast_ahead(
            series.times, series.values, horizon, timezone, self._settings, exog, dated, open_only=True
        )
        columns = {"expected": ahead.expected, "lower": ahead.lower, "upper": ahead.upper}
        write_csv(path, pl.DataFrame({"timestamp": series.written_times(ahead.times), **columns}))
        print(f"{path}: {ahead.description}")
        if ahead.coefficients:
            print(plain_table([[name, f"{value:.6g}"] for name, value in ahead.coefficients.items()]))

    def _compare(self, series: NamedSeries, exog: Regressors, source: str) -> None:
        given = self._arguments
        history = History.of(series.times, series.values, self._reader.timezone(series), not series.integer_index)
        comparison = compare_models(
            history, self._settings, given.models, given.origins, given.horizon, given.rank_by, exog
        )
        fitted = ", ".join(map(str, comparison.origins))
        print(f"{series.name}: errors over the {comparison.horizon} steps that follow the first {fitted}")
        rows = [[name, *map(_figure, errors)] for name, errors in comparison.ranking.items()]
        print(plain_table([["model", "RMSE", "MAE", "MAPE %", "sMAPE %", "MASE", "coverage"], *rows]))
        for name, reason in comparison.skipped.items():
            print(f"  Skipped {name}: {reason}.")
        if self._folder:
            figures = [(name, *errors) for name, errors in comparison.ranking.items()]
            table = pl.DataFrame(figures, schema=["model", *Errors._fields], orient="row").fill_nan(None)
            write_csv(self._claim(self._folder, f"{series.name}.compare", source), table)


def _order(text: str) -> tuple[int, ...]:
    if not text.replace(",", "").isdecimal() or "" in text.split(","):
        raise argparse.ArgumentTypeError("expected whole numbers, such as 1,1,1 or 0,1,1,0,1,1")
    return tuple(map(int, text.split(",")))


def _check(arguments: argparse.Namespace, settings: Settings) -> None:
    if not arguments.compare and (arguments.horizon is None or arguments.out is None):
        raise OffbeatError("forecast needs --horizon and --out, or --compare")
    if not arguments.compare and (arguments.origins is not None or arguments.models):
        raise OffbeatError("--origins and --models go with --compare")
    check_settings(
        settings, 1 if arguments.horizon is None else arguments.horizon, bool(arguments.exog or arguments.exog_column)
    )
    for model in arguments.models:
        check_settings(Settings(model), 1, has_exog=False)


def _figure(value: float) -> str:
    if math.isnan(value):
        return "-"
    return f"{value:.2f}" if value == 0 or 0.1 <= value < 1e9 else f"{value:.2g}"
