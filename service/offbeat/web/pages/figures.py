"""The large charts of one series, as data for the reports' chart script."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from offbeat.store.database import Transaction
from offbeat.web.pages.points import Points, read_thinned
from offbeat.web.pages.windows import Window
from offbeat.web.report import parts
from offbeat.web.report.charts import chart_data
from offbeat.web.report.parts import Band, Chart, Colour, Line, Span, Trace

_STRETCHES = 600
_FORECAST = np.dtype([("time", "i8"), ("expected", "f8"), ("lower", "f8"), ("upper", "f8")])


@dataclass(frozen=True)
class Figures:
    window: Window
    view_until: int  # The end of the window, or of the forecast after it.
    charts: dict[str, dict[str, Any] | None]  # None where there is nothing to draw.
    is_hourly: bool


def draw_figures(tx: Transaction, series: Any, window: Window, whole_forecast: bool = False) -> Figures:
    [points] = read_thinned(tx, [(series.id, window)], _STRETCHES)
    ahead, view_until = _forecast(tx, series, window, whole_forecast)
    if series.last_time == view_until:
        view_until += window.length // 100  # The newest sample matters most, and must not hide on the edge.
    spans = [
        Span(max(row.started_at, window.since), view_until if row.ended_at is None else min(row.ended_at, view_until))
        for row in tx.rows("page_spans", id=series.id, since=window.since, until=window.until)
    ]
    time = points["time"]
    with np.errstate(all="ignore"):
        residual = points["value"] - points["trend"] - points["seasonal"]

    def lines(*columns: tuple[str, Any, Colour]) -> list[Trace]:
        return [Line(name, time, y, colour) for name, y, colour in columns if (~np.isnan(y)).sum() > 1]

    score = lines(("score", points["score"], "main"))
    threshold = Line("threshold", [window.since, view_until], [1, 1], "alert", dashed=True)
    traces = {
        "value": _value_traces(points, ahead),
        "score": score and [*score, threshold],
        "trend": lines(
            ("EMA", points["ema"], "muted"), ("CMA", points["cma"], "third"), ("trend", points["trend"], "main")
        ),
        "season": lines(("season", points["seasonal"], "main")),
        "residual": lines(("residual", residual, "main")),
    }
    charts = {name: _chart(drawn, spans if name in ("value", "score") else ()) for name, drawn in traces.items()}
    is_hourly = bool((np.isnan(points["expected"]) & ~np.isnan(points["lower"])).any())
    return Figures(window, view_until, charts, is_hourly)


def _chart(traces: Sequence[Trace], spans: Sequence[Span]) -> dict[str, Any] | None:
    return chart_data(Chart(traces, timezone="UTC", spans=spans)) if traces else None


def _forecast(tx: Transaction, series: Any, window: Window, whole: bool) -> tuple[Points, int]:
    """A window that follows the last sample makes room for the forecast. One that was picked stays as it is."""
    ahead = np.array(tx.rows("page_forecast", id=series.id, after=series.last_time or window.until), _FORECAST)
    room = window.length // 2 if window.name else 0
    ahead = ahead if whole else ahead[ahead["time"] <= window.until + room]
    return ahead, int(ahead["time"].max(initial=window.until))


def _value_traces(points: Points, ahead: Points) -> list[Trace]:
    time, anomalies = points["time"], points[points["anomaly"]]
    traces: list[Trace] = []
    if not np.isnan(points["lower"]).all():
        traces.append(Band("expected range", time, points["lower"], points["upper"]))
    if len(points):
        # A line through a sample or two would hardly show.
        traces.append((Line if len(points) > 2 else parts.Points)("value", time, points["value"]))
    is_gap = np.pad(np.isnan(points["value"]), 1, constant_values=True)
    if len(points) > 2 and len(lone := points[is_gap[:-2] & ~is_gap[1:-1] & is_gap[2:]]):
        traces.append(parts.Points("lone sample", lone["time"], lone["value"]))
    if len(ahead):
        traces.append(Band("forecast range", ahead["time"], ahead["lower"], ahead["upper"], "second"))
        traces.append(Line("forecast", ahead["time"], ahead["expected"], "second", dashed=True))
    if len(anomalies):
        traces.append(parts.Points("anomaly", anomalies["time"], anomalies["value"], "alert"))
    return traces
