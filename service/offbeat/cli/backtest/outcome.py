"""What a backtest found in one series: its result file, and what is kept for the summary."""

from dataclasses import dataclass

import numpy as np
import polars as pl
from numpy.typing import NDArray

from offbeat.alerts.wording import describe, moment
from offbeat.cli.backtest.detector import Detected
from offbeat.cli.backtest.grading import Grade, grade
from offbeat.ingest.files import NamedSeries
from offbeat.rules import Rule
from offbeat.selectors import series_name
from offbeat.units import SECOND


@dataclass(frozen=True)
class Outcome:
    name: str
    rule: Rule
    integer_index: bool
    samples: int
    scored: int
    incidents: NDArray[np.void]
    grade: Grade | None

    def when(self, micros: int) -> str:
        return f"index {micros // SECOND}" if self.integer_index else moment(int(micros), self.rule.timezone)

    def sentence(self, incident: np.void) -> str:
        started_at = int(incident["started_at"])
        told = describe(self.name, incident, self.rule.timezone)
        return told.replace(moment(started_at, self.rule.timezone), self.when(started_at))


def outcome_of(series: NamedSeries, rule: Rule, detected: Detected) -> Outcome:
    incidents = detected.incidents
    starts = np.searchsorted(series.times, incidents["started_at"])
    stops = np.searchsorted(series.times, incidents["last_anomaly_at"], side="right")
    return Outcome(
        name=series_name(series.metric, series.labels),
        rule=rule,
        integer_index=series.integer_index,
        samples=len(series.times),
        scored=int(np.count_nonzero(~np.isnan(detected.score))),
        incidents=incidents,
        grade=None if series.marks is None else grade(series.marks, detected.anomaly, starts, stops),
    )


def result_table(series: NamedSeries, detected: Detected) -> pl.DataFrame:
    return pl.DataFrame(
        {
            "timestamp": series.written_times(series.times),
            "value": series.values,
            "expected": detected.expected,
            "lower": detected.lower,
            "upper": detected.upper,
            "score": detected.score,
            "anomaly": detected.anomaly.view(np.uint8),
            "alert": detected.alert.view(np.uint8),
        }
    )
