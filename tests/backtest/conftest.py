import numpy as np
import pandas as pd
import pytest

from tests.support.command import offbeat


@pytest.fixture(autouse=True)
def _in_an_empty_folder(tmp_path, monkeypatch, _no_outside_settings):
    monkeypatch.delenv("OFFBEAT_CONFIG")
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def latency():
    """Two weeks of a daily wave, every 10 minutes, with a spike at row 1500 and a drop at row 1800."""
    times = pd.date_range("2026-01-05", periods=2016, freq="10min", tz="UTC")
    values = 200 + 40 * np.sin(np.arange(2016) * 2 * np.pi / 144) + np.random.default_rng(1).normal(0, 2, 2016)
    values[[1500, 1800]] += [150, -120]
    return pd.DataFrame({"timestamp": times, "value": values})


@pytest.fixture
def backtest():
    """Runs the command into the folder `out`."""
    return lambda *words: offbeat("backtest", "--out", "out", *words)
