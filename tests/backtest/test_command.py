import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from offbeat.cli.backtest.detector import detect
from offbeat.rules import Rule
from tests.support.service import environment

SPIKE, DROP = 1500, 1800


def result(name):
    return pd.read_csv(f"out/{name}.csv")


def alerts(name):
    """Those in the second week, when the detector knows the series well."""
    return [row for row in np.flatnonzero(result(name).alert) if row > 1008]


def test_the_result_file_is_exactly_what_the_detector_gives(backtest, latency):
    latency.to_csv("latency.csv.gz", index=False)
    status, out, errors = backtest("latency.csv.gz")
    assert (status, errors) == (0, "")
    assert "latency rose to" in out
    assert "at 2026-01-15 10:00 UTC; expected" in out

    table = result("latency")
    assert ",".join(table.columns) == "timestamp,value,expected,lower,upper,score,anomaly,alert"
    assert Path("out/latency.csv").read_text().splitlines()[1].startswith("2026-01-05T00:00:00Z,")
    assert Path("out/latency.csv").read_text().splitlines()[1].endswith(",,0,0")
    assert table.value.tolist() == latency.value.tolist()
    direct = detect(Rule(), pd.DatetimeIndex(latency.timestamp).as_unit("us").asi8, latency.value.to_numpy())
    for column in table.columns[2:]:
        np.testing.assert_array_equal(table[column], getattr(direct, column))
    assert ((table.score > 1) == table.anomaly).all()
    assert alerts("latency") == [SPIKE, DROP]


def test_an_incident_still_open_at_the_end_is_in_the_summary(backtest, latency):
    latency[: SPIKE + 1].to_csv("latency.csv", index=False)
    assert "at 2026-01-15 10:00 UTC" in backtest("latency.csv")[1]


def test_rules_apply_to_each_series_of_a_file_and_options_override_them(backtest, latency):
    pd.concat([latency.assign(host="a"), latency.assign(host="b")]).to_csv("latency.csv", index=False)
    Path("offbeat.toml").write_text('[[rule]]\nmatch = \'latency{host="b"}\'\ndirection = "down"\n')
    backtest("latency.csv")
    assert (alerts("latency.host=a"), alerts("latency.host=b")) == ([SPIKE, DROP], [DROP])
    backtest("latency.csv", "--direction", "up")
    assert (alerts("latency.host=a"), alerts("latency.host=b")) == ([SPIKE], [SPIKE])


def test_the_configured_zone_places_bare_times_and_words_incidents(backtest, latency):
    latency.assign(timestamp=latency.timestamp.dt.tz_localize(None)).to_csv("latency.csv", index=False)
    Path("offbeat.toml").write_text('timezone = "Asia/Tokyo"\n')
    assert "2026-01-15 10:00 JST" in backtest("latency.csv")[1]
    assert result("latency").timestamp[0] == "2026-01-04T15:00:00Z"


def test_labels_are_graded(backtest, latency):
    latency.assign(label=latency.index.isin([SPIKE, 1900, 1901]).astype(int)).to_csv("latency.csv", index=False)
    out = backtest("latency.csv")[1]
    assert f"Against the labels: 1 caught, 1 missed, {result('latency').alert.sum() - 1} false." in out


def test_a_plain_index_stays_one(backtest, latency):
    latency.value.to_csv("latency.csv")
    assert f"at index {SPIKE};" in backtest("latency.csv", "--max", "330", "--report")[1]
    assert result("latency").timestamp.tolist() == list(range(len(latency)))


def test_a_series_that_is_too_short_does_not_pass_for_a_healthy_one(backtest, latency):
    latency[:2].to_csv("short.csv", index=False)
    assert "Too short to finish learning, so not scored: short." in backtest("short.csv")[1]


def test_bad_files_fail_the_run_but_not_the_good_file(backtest, latency):
    Path("empty.csv").touch()
    Path("out/blocked.csv").mkdir(parents=True)
    for name in ("blocked.csv", "good.csv"):
        latency.to_csv(name, index=False)
    status, out, errors = backtest("empty.csv", "gone.csv", "blocked.csv", "good.csv")
    assert status == 1
    assert errors.splitlines() == [
        "offbeat: empty.csv: the file is empty",
        "offbeat: gone.csv: cannot be read: No such file or directory",
        "offbeat: cannot write out/blocked.csv: Is a directory",
    ]
    assert "of 1 series" in out
    assert len(result("good")) == len(latency)


@pytest.mark.parametrize("link", [os.link, os.symlink])
def test_an_input_is_never_overwritten(backtest, latency, link):
    latency.to_csv("latency.csv", index=False)
    before = Path("latency.csv").read_bytes()
    Path("out").mkdir()
    link(Path("latency.csv").absolute(), "out/latency.csv")
    status, _, errors = backtest("latency.csv")
    assert (status, Path("latency.csv").read_bytes()) == (1, before)
    assert "would be overwritten" in errors


def test_two_inputs_may_not_write_one_result(backtest, latency):
    latency.to_csv("a.csv", index=False)
    latency.to_csv("a.csv.gz", index=False)
    assert backtest("a.csv", "a.csv.gz") == (
        1,
        "",
        "offbeat: a.csv and a.csv.gz would both write out/a.csv: rename one\n",
    )
    assert not Path("out").exists()

    latency.rename(columns={"value": "x"}).assign(y=1).to_csv("b.csv", index=False)
    latency.to_csv("b.x.csv", index=False)
    status, _, errors = backtest("b.csv", "b.x.csv")
    assert (status, errors) == (1, "offbeat: b.csv and b.x.csv would both write out/b.x.csv\n")


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["--for", "soon"], "expected a duration"),
        (["--timezone", "Mars"], "expected a time zone"),
        (["--min", "5", "--max", "1"], "is above max"),
        (["--report", "b.csv"], "doesn't end in .html"),
    ],
)
def test_a_bad_option_stops_the_run_at_once(backtest, words, message):
    status, _, errors = backtest("a.csv", *words)
    assert status
    assert message in errors
    assert not Path("out").exists()


def test_a_pipe_works_and_loads_neither_database_nor_detector_into_the_command(latency, compiled_detector):
    Path("random.py").write_text("raise SystemExit('a file of the user was imported')")
    script = (
        "import atexit, sys; from offbeat.cli.main import main;"
        "atexit.register(lambda: print(sorted({'psycopg', 'sqlalchemy', 'numba', 'pandas'} & set(sys.modules))));"
        "main()"
    )
    done = subprocess.run(
        [sys.executable, "-P", "-c", script, "backtest", "-", "--out", "out"],
        input=latency.to_csv(index=False),
        env=environment(),
        capture_output=True,
        text=True,
    )
    assert (done.returncode, done.stderr, done.stdout.splitlines()[-1]) == (0, "", "[]")
    assert alerts("stdin") == [SPIKE, DROP]
