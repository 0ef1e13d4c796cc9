import json
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from tests.support.command import offbeat

TOPICS = ["Series", "Trend", "Season", "Stationarity", "Correlation", "Residuals", "Outliers"]


@pytest.fixture
def analyze(tmp_path, monkeypatch):
    """Writes daily values to a file, runs the command on it, and gives its exit status and output."""
    monkeypatch.chdir(tmp_path)

    def run(values, *words, name="visits.csv"):
        table = pd.DataFrame(values).rename(columns={0: "value"})
        days = pd.date_range("2026-01-05", periods=len(table))
        table.set_index(days).to_csv(name, index_label="timestamp")
        with warnings.catch_warnings(record=True) as caught:
            warnings.simplefilter("always")
            status, out, errors = offbeat("analyze", name, *words)
        assert not caught
        return status and errors, out

    return run


@pytest.fixture
def visits():
    return np.tile([100.0, 110, 105, 108, 90, 40, 35], 8) + np.random.default_rng(0).normal(size=56)


def test_the_summary_speaks_of_every_topic(analyze, visits):
    status, out = analyze(visits)
    assert status == 0
    assert [line.split()[0] for line in out.splitlines() if not line.startswith(" ")] == TOPICS
    assert "repeats every 7 points (1 week)" in out


def test_json_holds_the_promised_keys(analyze, visits):
    figures = json.loads(analyze(visits, "--json")[1])
    assert (figures["points"], figures["mean"], figures["period"]) == (56, pytest.approx(visits.mean()), 7)
    assert (figures["start"], figures["end"]) == ("2026-01-05T00:00:00+00:00", "2026-03-01T00:00:00+00:00")
    assert (figures["decomposition"], len(figures["stationarity"])) == ("additive", 6)


def test_the_report_holds_every_topic_and_shows_a_name_as_text(analyze, visits):
    analyze(visits, "--out", "report.html", "--csv", "parts.csv", name="<b>visits.csv")
    page = Path("report.html").read_text(encoding="utf-8")
    assert all(f">{topic}</h2>" in page for topic in TOPICS)
    assert "<b>visits" not in page
    assert "&lt;b&gt;visits" in page
    parts = pd.read_csv("parts.csv")
    assert (parts.trend + parts.seasonal + parts.remainder).tolist() == pytest.approx(visits)


@pytest.mark.parametrize(
    ("values", "sentence"),
    [
        ([np.nan] * 30, "the series has no values"),
        ([5.0], "it needs 5 points, and the series has 1"),
        ([1.0, 3, 2, 5, 4, 7], "it needs 12 points, and the series has 6"),
        ([7.0] * 40, "the series is constant"),
        ([0.0] * 40, "the series is constant"),
        (np.arange(40.0), "explain the series exactly"),
        ([1.0, -1] * 20, "repeats every 2 points"),
        ([0.0] * 39 + [1], "OneClassSVM finds 1"),
    ],
    ids=["empty", "one", "short", "constant", "zeros", "line", "alternating", "one event"],
)
def test_an_awkward_series_gets_the_parts_that_apply(analyze, values, sentence):
    status, out = analyze(values, "--out", "report.html", "--csv", "parts.csv")
    assert status == 0
    assert sentence in " ".join(out.split())
    figures = json.loads(analyze(values, "--json")[1], parse_constant=pytest.fail)
    assert figures["points"] == np.isfinite(values).sum()


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        (["--out", "visits.csv"], "is an input"),
        (["--resample", "often"], "expected a step such as"),
        (["--resample", "0.001s"], "would make"),
        (["--window", "1"], "window must be"),
    ],
)
def test_a_bad_option_gets_one_line(analyze, visits, words, cause):
    assert cause in analyze(visits, *words)[0]


def test_a_file_of_several_series_asks_which(analyze, visits):
    both = {"cpu": visits, "memory": 2 * visits}
    assert "holds several series" in analyze(both)[0]
    assert json.loads(analyze(both, "--value", "memory", "--json")[1])["mean"] == pytest.approx(2 * visits.mean())


def test_an_empty_column_of_any_name_is_an_empty_series(analyze):
    status, out = analyze({"sales": [np.nan] * 30})
    assert status == 0
    assert "It has no values." in out


def test_the_summary_tells_of_resampling(analyze, visits):
    out = " ".join(analyze(visits[:-3], "--resample", "1w", "--resample-by", "sum")[1].split())
    assert "7 steps, resampled by sum" in out
    assert "Left out 1 step that the series covers only in part" in out
