"""A selector in place of a file."""

from pathlib import Path

import pandas as pd
import pytest


@pytest.fixture
def stored(service, latency, monkeypatch):
    times = pd.DatetimeIndex(latency.timestamp).as_unit("us").asi8
    for path in ("/", "/cart"):
        service.load_history("latency", times, latency.value.to_numpy(), {"path": path})
    service.score()
    monkeypatch.setenv("OFFBEAT_DATABASE_URL", service.url)


@pytest.mark.usefixtures("stored")
def test_a_stored_series_gives_the_same_result_as_its_file(backtest, latency):
    latency.to_csv("file.csv", index=False)
    status, out, errors = backtest('latency{path="/cart"}', "file.csv")
    assert (status, errors) == (0, "")
    assert "of 2 series" in out
    assert Path("out/latency.path=_cart.csv").read_text() == Path("out/file.csv").read_text()


@pytest.mark.usefixtures("stored")
def test_a_bare_name_selects_all_its_series_unless_it_is_a_file(backtest, latency):
    status, _, errors = backtest("latency", "latnecy")
    assert (status, errors) == (1, "offbeat: latnecy: no such file, and no stored series with samples matches it\n")
    assert sorted(path.name for path in Path("out").iterdir()) == ["latency.path=_.csv", "latency.path=_cart.csv"]

    latency[:100].to_csv("latency", index=False)
    assert "in 100 samples of 1 series" in backtest("latency")[1]
