import base64
import json
import zlib
from html.parser import HTMLParser
from pathlib import Path

import numpy as np
import pandas as pd

from offbeat.cli.backtest import report
from offbeat.web.report import Bars, Boxes, Chart, Line, Section, Table, Text, render_page


class Page(HTMLParser):
    """The tags, the visible text and the charts' data."""

    def __init__(self, html):
        super().__init__()
        self.tags, self.texts, self.charts = [], [], []
        self.feed(html)

    def handle_starttag(self, tag, attributes):
        self.tags.append((tag, dict(attributes)))

    def handle_data(self, data):
        if data.strip() and self.tags[-1] == ("script", {"type": "application/json"}):
            self.charts.append(json.loads(data))
        elif data.strip() and self.tags[-1][0] not in ("script", "style"):
            self.texts.append(data)


def numbers(chart, name, part):
    [trace] = [trace for trace in chart["traces"] if trace["name"] == name]
    planes = np.frombuffer(zlib.decompress(base64.b64decode(chart["arrays"][trace["arrays"][part]])), np.uint8)
    return planes.reshape(8, -1).T.copy().view("<f8").ravel()


def test_the_page_holds_every_sample_its_band_and_its_incidents_and_loads_nothing(backtest, latency):
    latency.to_csv("latency.csv", index=False)
    assert "the report is out/report.html" in backtest("latency.csv", "--report", "--timezone", "Asia/Tokyo")[1]
    page, result = Page(Path("out/report.html").read_text(encoding="utf-8")), pd.read_csv("out/latency.csv")

    [chart] = page.charts
    assert numbers(chart, "value", "y").tolist() == latency.value.tolist()
    assert numbers(chart, "value", "x")[0] == pd.Timestamp("2026-01-05 09:00").timestamp() * 1000
    assert numbers(chart, "anomaly", "y").tolist() == result.value[result.anomaly == 1].tolist()
    off = (numbers(chart, "expected range", "upper") - result.upper).abs()
    assert off.isna().equals(result.upper.isna())
    assert not (off > (result.upper - result.lower) / 256).any()
    assert len(chart["spans"]) == result.alert.sum() == sum(tag == "button" for tag, _ in page.tags)
    assert "2026-01-15 19:00 JST" in page.texts
    assert [link for _, attributes in page.tags for key, link in attributes.items() if key in ("src", "href")] == [
        "data:,"
    ]


def test_when_charts_run_out_every_series_is_still_listed(backtest, latency, monkeypatch):
    monkeypatch.setattr(report, "_MOST_CHARTS", 1)
    latency.assign(flat=1.0).rename(columns={"value": "spiky"})[["timestamp", "flat", "spiky"]].to_csv(
        "w.csv", index=False
    )
    backtest("w.csv", "--report", "pages/both.html")
    page = Page(Path("pages/both.html").read_text(encoding="utf-8"))
    assert len(page.charts) == 1
    assert (page.texts.count("spiky"), page.texts.count("flat")) == (2, 1)


def test_text_stays_text_everywhere():
    text = "</script><i>R&D</i>"
    charts = [
        Chart([trace], text, x_title=text)
        for trace in (Line(text, [0], [1]), Bars("b", [text], [1]), Boxes("c", {text: [1]}))
    ]
    page = Page(render_page(text, text, [Section(text, [Text(text), Table([text], [[text]]), *charts])]))
    assert "i" not in dict(page.tags)
    assert page.texts.count(text) == 10
    assert len(page.charts) == 3
    assert "<" not in json.dumps(page.charts)
