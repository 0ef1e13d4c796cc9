"""`offbeat forecast`: write each series' next steps, or rank the models on its last ones."""

import argparse
import math
import sys
import time
from collections.abc import Iterator
from contextlib import closing
from functools import partial
from itertools import chain, islice
from pathlib import Path
from typing import NamedTuple

import polars as pl
from threadpoolctl import threadpool_limits

from offbeat.cli.batch import Pool, add_batch_arguments, count_cores, open_pool, preload, spread
from offbeat.cli.batch.pool import PoolLostError, ThisProcess
from offbeat.cli.outputs import OutputFolder, write_csv
from offbeat.cli.study import Reader, add_study_arguments, plain_table
from offbeat.errors import OffbeatError
from offbeat.forecast.ahead import History, Regressors, forecast_ahead
from offbeat.forecast.compare import MEASURES, Errors, compare_models
from offbeat.forecast.models import MODELS, check_settings
from offbeat.forecast.task import Settings
from offbeat.ingest.files import FileNamer, NamedSeries

_SECONDS_BEFORE_A_POOL = 2
_SLOW_MODELS = ("arima", "prophet", "lstm")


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
    add_batch_arguments(parser)
    add_study_arguments(parser)


def run(arguments: argparse.Namespace) -> int:
    command = _Command(arguments)
    for lines, error in command.answers():
        for line in lines:
            print(line)
        if error:
            command.fail(error)
    return int(command.failed)


class _Job(NamedTuple):
    series: NamedSeries
    timezone: str
    exog: Regressors
    forecast_path: Path | None
    comparison_path: Path | None


class _Answer(NamedTuple):
    lines: list[str]
    error: str | None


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
        self.failed = False

    def fail(self, error: object) -> None:
        self.failed = True
        print(f"offbeat: {error}", file=sys.stderr)

    def answers(self) -> Iterator[_Answer]:
        """In the order of the series. One bad series stops no other."""
        given, jobs = self._arguments, (job for source in self._arguments.inputs for job in self._jobs(source))
        first = list(islice(jobs, 2))
        jobs_left = chain(first, jobs)
        if given.dask is None:
            yield from self._answer_here(jobs_left, until_done=len(first) < 2 or (given.jobs or count_cores()) == 1)
        if first := list(islice(jobs_left, 1)):
            with closing(open_pool(given.jobs, given.dask, preload.for_forecasts)) as pool:
                work = partial(self._answer, pool=pool)
                yield from spread(work, chain(first, jobs_left), pool, lambda job: len(job.series.times))

    def _answer_here(self, jobs: Iterator[_Job], *, until_done: bool) -> Iterator[_Answer]:
        """A few quick forecasts are made sooner than other processes could start."""
        given = self._arguments
        if until_done or not (given.jobs or given.compare or given.model in _SLOW_MODELS):
            pool_pays_at = time.monotonic() + _SECONDS_BEFORE_A_POOL
            # The matrices are small, and threads would only wait for each other.
            with threadpool_limits(1):
                for job in jobs:
                    yield self._answer(job, ThisProcess())
                    if not until_done and time.monotonic() > pool_pays_at:
                        return

    def _jobs(self, source: str) -> Iterator[_Job]:
        try:
            columns = {name: next(self._reader.read_column(source, name)) for name in self._arguments.exog_column}
            exog = self._exog | {name: (one.times, one.values) for name, one in columns.items()}
            regressors = {name.casefold() for name in columns}
            for series in self._reader.read(source):
                if series.metric.casefold() in regressors:
                    continue
                try:
                    forecast = self._claim(series.name, source) if self._arguments.horizon else None
                    comparison = self._claim(f"{series.name}.compare", source) if self._arguments.compare else None
                    yield _Job(series, self._reader.timezone(series), exog, forecast, comparison)
                except OffbeatError as error:
                    self.fail(f"{series.name}: {error}")
        except OffbeatError as error:
            self.fail(error)

    def _claim(self, name: str, source: str) -> Path | None:
        if not self._folder:
            return None
        path = self._folder.claim(name, source)
        for regressor in self._arguments.exog:
            OutputFolder(self._folder.folder, [regressor]).refuse_input(path)
        return path

    def _answer(self, job: _Job, pool: Pool) -> _Answer:
        lines: list[str] = []
        try:
            if self._arguments.compare:
                lines += self._compare(job, pool)
            if job.forecast_path:
                lines += self._forecast(job, job.forecast_path, pool)
        except PoolLostError:
            raise
        except OffbeatError as error:
            return _Answer(lines, f"{job.series.name}: {error}")
        return _Answer(lines, None)

    def _forecast(self, job: _Job, path: Path, pool: Pool) -> Iterator[str]:
        series = job.series
        request = self._arguments.horizon, job.timezone, self._settings, job.exog, not series.integer_index
        ahead = pool.call(partial(forecast_ahead, series.times, series.values, *request, open_only=True))
        columns = {"expected": ahead.expected, "lower": ahead.lower, "upper": ahead.upper}
        write_csv(path, pl.DataFrame({"timestamp": series.written_times(ahead.times), **columns}))
        yield f"{path}: {ahead.description}"
        if ahead.coefficients:
            yield plain_table([[name, f"{value:.6g}"] for name, value in ahead.coefficients.items()])

    def _compare(self, job: _Job, pool: Pool) -> Iterator[str]:
        given, series = self._arguments, job.series
        history = pool.call(partial(History.of, series.times, series.values, job.timezone, not series.integer_index))
        request = self._settings, given.models, given.origins, given.horizon, given.rank_by, job.exog
        comparison = pool.call(partial(compare_models, history, *request))
        fitted = ", ".join(map(str, comparison.origins))
        yield f"{series.name}: errors over the {comparison.horizon} steps that follow the first {fitted}"
        rows = [[name, *map(_figure, errors)] for name, errors in comparison.ranking.items()]
        yield plain_table([["model", "RMSE", "MAE", "MAPE %", "sMAPE %", "MASE", "coverage"], *rows])
        for name, reason in comparison.skipped.items():
            yield f"  Skipped {name}: {reason}."
        if job.comparison_path:
            figures = [(name, *errors) for name, errors in comparison.ranking.items()]
            table = pl.DataFrame(figures, schema=["model", *Errors._fields], orient="row").fill_nan(None)
            write_csv(job.comparison_path, table)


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
