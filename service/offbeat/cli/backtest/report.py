"""The page that `--report` writes: each series with its band and incidents."""

from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from offbeat.alerts.wording import number
from offbeat.cli.backtest.outcome import Outcome
from offbeat.cli.backtest.runner import Finished
from offbeat.cli.backtest.summary import headline, total_grade, unscored_lines
from offbeat.detect.records import Ending, Reason
from offbeat.text import counted
from offbeat.units import SECOND, describe_duration
from offbeat.web.report import Band, Chart, Facts, Line, Points, Section, Span, Table, Text, write_page
from offbeat.web.report.parts import Block

# A browser opens a page of this much in seconds.
_MOST_CHARTS, _MOST_SAMPLES, _MOST_INCIDENTS = 100, 5_000_000, 500
_CONTEXT_SAMPLES = 150


class Report:
    """Lists every series, and charts as many as fit, those with the most incidents first."""

    def __init__(self) -> None:
        self._outcomes: list[Outcome] = []
        self._charted: dict[int, Finished] = {}

    def add(self, finished: Finished) -> None:
        charted = self._charted
        charted[len(self._outcomes)] = finished
        self._outcomes.append(finished.outcome)
        while len(charted) > _MOST_CHARTS or (
            len(charted) > 1 and sum(one.outcome.samples for one in charted.values()) > _MOST_SAMPLES
        ):
            del charted[min(reversed(charted), key=lambda place: len(charted[place].outcome.incidents))]

    def write(self, path: Path) -> None:
        sections = [_series_section(finished) for finished in self._charted.values()]
        if len(self._outcomes) > 1:
            sections.insert(0, self._overview())
        write_page(path, "Backtest", headline(self._outcomes), sections)

    def _overview(self) -> Section:
        total = total_grade(self._outcomes)
        header = ["Series", "Samples", "Incidents", *(["Caught", "Missed", "False"] if total else [])]

        def row(outcome: Outcome) -> list[str]:
            counts = [f"{count:,}" for count in (outcome.samples, len(outcome.incidents), *(outcome.grade or ()))]
            return [outcome.name, *counts, "", "", ""][: len(header)]

        blocks: list[Block] = [Facts(_grade_figures(total))] if total else []
        rows = [row(finished.outcome) for finished in self._charted.values()]
        blocks.append(Table(header, rows, links=range(1, len(rows) + 1)))
        if others := [row(outcome) for place, outcome in enumerate(self._outcomes) if place not in self._charted]:
            blocks.append(Table(header, others, title="Without a chart, to keep this page small"))
        return Section("All series", blocks)


def _grade_figures(grade: tuple[int, int, int]) -> dict[str, str]:
    return {name: f"{count:,}" for name, count in zip(("Caught", "Missed", "False"), grade, strict=True)}


def _series_section(finished: Finished) -> Section:
    outcome = finished.outcome
    figures = {"Samples": f"{outcome.samples:,}", "Incidents": f"{len(outcome.incidents):,}"}
    if not outcome.integer_index:
        figures["Time zone"] = outcome.rule.timezone
    blocks: list[Block] = [Facts(figures | (_grade_figures(outcome.grade) if outcome.grade else {})), _chart(finished)]
    if len(outcome.incidents):
        blocks.append(_incident_table(finished))
    blocks += [Text(note, muted=True) for note in (*unscored_lines([outcome]), *finished.series.notes)]
    return Section(outcome.name, blocks)


def _axis(finished: Finished, micros: NDArray[np.int64]) -> NDArray[np.int64]:
    return micros // SECOND if finished.series.integer_index else micros


def _strongest(incidents: NDArray[np.void]) -> NDArray[np.void]:
    return incidents[np.sort(np.argsort(-incidents["peak_score"], kind="stable")[:_MOST_INCIDENTS])]


def _chart(finished: Finished) -> Chart:
    series, detected, outcome = finished
    x = _axis(finished, series.times)
    incidents = _strongest(outcome.incidents)
    edges = (_axis(finished, incidents[edge]).tolist() for edge in ("started_at", "last_anomaly_at"))
    traces: list[Band | Line | Points] = [
        Band("expected range", x, *_coarse(detected.lower, detected.upper)),
        Line("value", x, series.values),
    ]
    if series.marks is not None and series.marks.any():
        traces.append(Points("labelled", x[series.marks != 0], series.values[series.marks != 0], "second"))
    traces.append(Points("anomaly", x[detected.anomaly], series.values[detected.anomaly], "alert"))
    timezone = None if series.integer_index else outcome.rule.timezone
    return Chart(traces, timezone=timezone, spans=[Span(*pair) for pair in zip(*edges, strict=True)], height_pixels=360)


def _coarse(lower: NDArray[np.float64], upper: NDArray[np.float64]) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
    """Rounded to a power of two under 1/256 of the width: no eye sees it, and the page is half the size."""
    with np.errstate(all="ignore"):
        grain = np.exp2(np.floor(np.log2(upper - lower)) - 8)
        low, high = np.round(lower / grain) * grain, np.round(upper / grain) * grain
    rounded = np.isfinite(low + high)
    return np.where(rounded, low, lower), np.where(rounded, high, upper)


def _incident_table(finished: Finished) -> Table:
    times, outcome = finished.series.times, finished.outcome
    incidents = _strongest(outcome.incidents)
    first, last = (np.searchsorted(times, incidents[edge]) for edge in ("started_at", "last_anomaly_at"))
    margin = np.maximum(last - first, _CONTEXT_SAMPLES)
    views = (_axis(finished, times.take(rows, mode="clip")).tolist() for rows in (first - margin, last + margin))
    return Table(
        ["Started", "Reason", "Value", "Expected", "Peak score", "Lasted", "Ending"],
        [_incident_row(outcome, one, int(rows) + 1) for one, rows in zip(incidents, last - first, strict=True)],
        title=f"The {_MOST_INCIDENTS} strongest incidents" if len(outcome.incidents) > _MOST_INCIDENTS else "",
        zooms=[Span(*pair) for pair in zip(*views, strict=True)],
    )


def _incident_row(outcome: Outcome, incident: np.void, samples: int) -> list[str]:
    resolution = (float(incident["upper"]) - float(incident["lower"])) / 10
    value, expected = (float(incident[field]) for field in ("value", "expected"))
    lasted = describe_duration(int(incident["last_anomaly_at"] - incident["started_at"]))
    if samples == 1 or outcome.integer_index:
        lasted = counted(samples, "sample")
    return [
        outcome.when(int(incident["started_at"])),
        Reason(incident["reason"]).words,
        number(value, resolution),
        "–" if np.isnan(expected) else number(expected, resolution),
        f"{incident['peak_score']:,.1f}" if incident["peak_score"] < 1e6 else "> 1,000,000",
        lasted,
        Ending(incident["ending"]).words,
    ]
