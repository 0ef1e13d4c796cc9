"""`offbeat export`."""

import csv
import gzip
import io

import numpy as np
import pandas as pd
import pytest

from offbeat.ingest.files import FileOptions, read_file
from offbeat.store import export
from offbeat.units import DAY, to_datetime
from tests.support.series import END, daily

AWKWARD = [
    ("cpu", {}),
    ("cpu", {"host": '=HYPERLINK("x");=1+1,\n\t"ß" ', "Cafe\u0301": "007"}),
    ("=cmd|' /C calc'!A0", {"a": "@b"}),
    ("-1", {}),
    ("404", {}),
    ("null", {}),
    (' "padded" ', {}),
    ("2024-01-31", {}),
]


@pytest.fixture
def run_export(offbeat, service):
    return lambda *words: offbeat("export", *words, "--database-url", service.url)


@pytest.mark.parametrize(("name", "flags"), [("all.csv", []), ("all.csv.gz", ["--results"])])
def test_import_reads_it_back_exactly_and_no_cell_is_a_formula(service, run_export, tmp_path, name, flags):
    service.configure("[[rule]]\nmax = -1e305\n")  # So that every row has a reason, which is not to pass for a label.
    times = np.array([-3 * DAY, END - DAY + 1, END - 999_000, END])
    values = np.array([0.1 + 0.2, 1.234, -1.7e300, 5e-324])
    for metric, labels in AWKWARD:
        service.load_history(metric, times, values, labels)
    service.score()
    path = tmp_path / name
    assert run_export("--out", path, *flags) == (0, f"{path}: 32 samples of 8 series.\n", "")

    back = read_file(path, FileOptions(timezone="Asia/Tokyo"))
    assert [(series.metric, series.labels) for series in back] == AWKWARD
    assert all((s.times.tolist(), s.values.tolist()) == (times.tolist(), values.tolist()) for s in back)
    with (gzip.open if flags else open)(path, "rt", newline="") as file:
        cells = [row[column] for row in csv.DictReader(file) for column in ("metric", "labels")]
    assert not any(cell[0] in "=+-@\t" or ";" in cell for cell in cells)


def test_a_selector_and_a_range_in_pieces_with_the_results_that_sql_gives(service, run_export, monkeypatch):
    monkeypatch.setattr(export, "POINTS_A_PIECE", 200)
    times, values = daily(6)
    values[-50] += 500
    for metric, labels in (("load", {"host": "a"}), ("other", {"host": "b"})):
        service.load_history(metric, times, values, labels)
    service.score()
    since, until = (to_datetime(times[place]).isoformat() for place in (100, -10))
    _, out, _ = run_export('{host="a"}', "load", "--since", since, "--until", until, "--results")

    exported, stored = pd.read_csv(io.StringIO(out)), service.points("load")[100:-9]
    assert pd.to_datetime(exported.timestamp).tolist() == [to_datetime(time) for time in stored.time]
    for column in stored.columns.drop(["time", "reason"]):
        np.testing.assert_array_equal(exported[column], stored[column].to_numpy(float), column)
    assert exported.reason.dropna().tolist() == stored.reason.dropna().tolist() != []


def test_faults_are_one_line_and_leave_no_file(service, run_export, tmp_path):
    service.load_history("cpu", np.array([END]), np.array([1.0]))
    service.score()
    for words, message in [
        (["gpu"], "no stored series matches gpu"),
        (["--since", "yesterday"], "--since 'yesterday': expected a time"),
        (["--since", "1d", "--until", "2d"], "--since is after --until"),
        (["--out", tmp_path / "none" / "x.csv"], "cannot write"),
        (["--out", tmp_path / "x.parquet"], "an export is CSV"),
    ]:
        assert message in run_export(*words)[0]
    assert [path.name for path in tmp_path.iterdir()] == ["offbeat.toml"]
