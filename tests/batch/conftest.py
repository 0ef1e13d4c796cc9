import pytest

from tests.support.series import daily


@pytest.fixture
def fleet(service, monkeypatch, tmp_path):
    """Four stored series, each with a spike, and commands that run in an empty folder and know their database."""
    series = {f"load{seed}": daily(3, seed=seed) for seed in range(4)}
    for metric, (times, values) in series.items():
        values[400] += 100
        service.load_history(metric, times, values, {"team": "shop"})
    service.score()
    service.stop()
    for name, value in service.variables.items():
        monkeypatch.setenv(name, value)
    monkeypatch.chdir(tmp_path)
    return series
