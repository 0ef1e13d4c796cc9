"""`offbeat backtest`: replays files or stored series through the live detector."""

import argparse
import sys
from collections.abc import Iterator
from pathlib import Path

from tqdm import tqdm

from offbeat.cli.backtest.outcome import Outcome
from offbeat.cli.backtest.runner import Job, run_jobs
from offbeat.cli.backtest.summary import summary_lines
from offbeat.cli.batch import add_batch_arguments
from offbeat.cli.inputs import add_file_arguments, file_options, read_input
from offbeat.cli.options import add_settings_arguments, settings_from
from offbeat.cli.outputs import OutputFolder
from offbeat.errors import OffbeatError
from offbeat.rules import SETTINGS, Rule


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("inputs", nargs="+", metavar="FILE", help="a file, - for standard input, or a selector")
    parser.add_argument("--out", required=True, type=Path, metavar="DIR", help="where to write a CSV file a series")
    parser.add_argument(
        "--report", nargs="?", const=True, type=_page_path, metavar="PAGE", help="also write DIR/report.html, or PAGE"
    )
    rule = parser.add_argument_group("rule", "These override the rules in offbeat.toml.")
    for key, setting in SETTINGS.items():
        rule.add_argument(f"--{key.replace('_', '-')}", help=setting.help.replace("%", "%%"))
    add_batch_arguments(parser)
    add_file_arguments(parser)
    add_settings_arguments(parser)


def run(arguments: argparse.Namespace) -> int:
    backtest = _Backtest(arguments)
    report = None
    if arguments.report:
        from offbeat.cli.backtest.report import Report  # Only a report needs the template engine.

        report = Report()
    outcomes: list[Outcome] = []
    with backtest.progress:
        for finished in run_jobs(backtest.jobs(), arguments.jobs, arguments.dask):
            backtest.progress.update()
            if isinstance(finished, OffbeatError):
                backtest.fail(finished)
                continue
            outcomes.append(finished.outcome)
            if report:
                report.add(finished)
    if outcomes:
        if report:
            report.write(backtest.page)
        print(*summary_lines(outcomes), sep="\n")
        print(f"Results are in {arguments.out}" + (f", and the report is {backtest.page}" if report else ""))
    return 1 if backtest.failed else 0


class _Backtest:
    """Checks all that can be checked at the start, then reads one input after another, past any that is bad."""

    def __init__(self, arguments: argparse.Namespace) -> None:
        self._inputs: list[str] = arguments.inputs
        self._settings = settings_from(arguments)
        self._overrides = {key: given for key in SETTINGS if (given := getattr(arguments, key)) is not None}
        Rule().updated(self._overrides)
        self._options = file_options(arguments, self._settings.timezone)
        self._folder = OutputFolder(arguments.out, self._inputs)
        self.page: Path = arguments.report if isinstance(arguments.report, Path) else arguments.out / "report.html"
        if arguments.report:
            self._folder.refuse_input(self.page)
        self.failed = False
        self.progress = tqdm(total=len(self._inputs), unit=" series", leave=False, disable=None)

    def jobs(self) -> Iterator[Job]:
        for source in self._inputs:
            try:
                for series in read_input(source, self._options, self._settings):
                    for note in series.notes:
                        tqdm.write(f"{source}: {note}", sys.stderr)
                    rule = self._settings.rule_for(series.metric, series.labels).updated(self._overrides)
                    job = Job(series, rule, self._folder.claim(series.name, source))
                    self._expect(1)
                    yield job
            except OffbeatError as error:
                self.fail(error)
            self._expect(-1)  # Until it is read, an input counts as one series.

    def fail(self, error: OffbeatError) -> None:
        self.failed = True
        tqdm.write(f"offbeat: {error}", sys.stderr)

    def _expect(self, more_series: int) -> None:
        self.progress.total = (self.progress.total or 0) + more_series


def _page_path(text: str) -> Path:
    if not text.lower().endswith((".html", ".htm")):
        raise argparse.ArgumentTypeError(f"{text} doesn't end in .html; put --report after the files")
    return Path(text)
