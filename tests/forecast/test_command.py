from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from tests.support.command import offbeat


@pytest.fixture
def forecast(tmp_path, monkeypatch, monthly_sales):
    """Runs the command in a folder that holds sales.csv, and gives its exit status, output and errors."""
    monkeypatch.chdir(tmp_path)
    monthly_sales.to_csv("sales.csv", index_label="timestamp")
    return lambda words: offbeat("forecast", *words.split())


def test_the_next_months_are_written_with_an_interval(forecast):
    assert forecast("sales.csv --horizon 3 --out out")[0] == 0
    result = pd.read_csv("out/sales.csv")
    assert list(result) == ["timestamp", "expected", "lower", "upper"]
    assert result.timestamp.tolist() == [f"2022-0{month}-01T00:00:00Z" for month in (1, 2, 3)]
    assert ((result.lower < result.expected) & (result.expected < result.upper)).all()


def test_a_file_indexed_by_integers_goes_on_counting(forecast):
    pd.DataFrame({"value": np.arange(50) % 5}).to_csv("rows.csv", index_label="step")
    forecast("rows.csv --horizon 5 --out out")
    result = pd.read_csv("out/rows.csv")
    assert result.timestamp.tolist() == [50, 51, 52, 53, 54]
    assert result.expected.tolist() == pytest.approx([0, 1, 2, 3, 4], abs=0.01)


def test_compare_tests_on_the_last_fifth(forecast, monthly_sales):
    _, out, _ = forecast("sales.csv --compare --models naive,linear,auto --out out")
    table = pd.read_csv("out/sales.compare.csv", index_col="model")
    past, actual = np.split(monthly_sales.to_numpy(), [115])
    misses = np.abs(actual - past[-1])
    assert "29 steps that follow the first 115" in out
    assert table.index[0] == "auto"
    assert table.rmse.is_monotonic_increasing
    assert table.rmse["naive"] == pytest.approx(np.sqrt(np.mean(misses**2)))
    assert table.mase["naive"] == pytest.approx(misses.mean() / np.abs(past[12:] - past[:-12]).mean())


def test_rolling_origins_refit_at_each(forecast, monthly_sales):
    forecast("sales.csv --compare --models naive --origins 6 --horizon 1 --out out")
    assert pd.read_csv("out/sales.compare.csv").mae[0] == pytest.approx(monthly_sales.diff().abs()[-6:].mean())


def test_a_regressor_has_to_reach_the_horizon(forecast):
    months = pd.date_range("2010-01-01", periods=146, freq="MS")
    pd.DataFrame({"price": np.random.default_rng(0).random(146)}, months).to_csv("price.csv", index_label="date")
    assert "exog price" in forecast("sales.csv --horizon 2 --out out --model linear --exog price.csv")[1]
    status, _, errors = forecast("sales.csv --horizon 3 --out out --exog price.csv")
    assert status == 1
    assert "price must cover the whole history and the 3 steps after it" in errors


def test_a_regressor_can_be_a_column_whose_rows_go_on_past_the_values(forecast, tmp_path):
    price = np.random.default_rng(0).random(33)
    shop = pd.DataFrame({"sold": np.append(90 - 40 * price[:30], [np.nan] * 3), "price": price})
    shop.set_index(pd.date_range("2026-01-01", periods=33)).to_csv("shop.csv", index_label="date")
    assert forecast("shop.csv --exog-column price --horizon 3 --out out")[0] == 0
    (result,) = (tmp_path / "out").iterdir()
    assert pd.read_csv(result).expected.tolist() == pytest.approx(90 - 40 * price[30:])


def test_one_bad_file_stops_no_other(forecast, tmp_path):
    (tmp_path / "one.csv").write_text("timestamp,value\n2026-01-01,5\n")
    status, _, errors = forecast("one.csv sales.csv --horizon 2 --out out")
    assert (status, errors) == (1, "offbeat: one: a forecast needs 2 points, and has 1\n")
    assert len(pd.read_csv("out/sales.csv")) == 2


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        ("", "needs --horizon and --out"),
        ("--horizon 0 --out out", "horizon must be from 1"),
        ("--horizon 900000 --out out", "past the year 9999"),
        ("--horizon 1 --out .", "is an input"),
        ("--horizon 1 --out out --order 1,1,1", "arima model alone"),
        ("--horizon 1 --out out --model arima --order 1,1", "p,d,q"),
        ("--horizon 1 --out out --period 500", "needs more than these 144 points"),
        ("--compare --models lineal", "no model 'lineal'"),
        ("--compare --origins 20 --horizon 12", "too few"),
    ],
)
def test_a_bad_request_gets_one_line(forecast, words, cause):
    status, _, errors = forecast(f"sales.csv {words}")
    assert status == 1
    assert cause in errors
    assert len(errors.splitlines()) == 1


def test_a_stored_series_is_forecast_and_analysed_by_its_selector(forecast, database_url):
    offbeat("import", "sales.csv", "--database-url", database_url)
    forecast("sales.csv --horizon 3 --out from-file")
    assert forecast(f"sales --horizon 3 --out from-store --database-url {database_url}")[0] == 0
    assert pd.read_csv("from-store/sales.csv").equals(pd.read_csv("from-file/sales.csv"))
    assert "repeats every 12 points" in offbeat("analyze", "sales", "--database-url", database_url).out


def test_standard_input_cannot_be_read_twice(forecast, monkeypatch):
    with Path("sales.csv").open(encoding="utf-8") as piped:
        monkeypatch.setattr("sys.stdin", piped)
        status, _, errors = forecast("- --exog-column value --horizon 1 --out out")
    assert (status, errors) == (1, "offbeat: standard input: it can be read only once; save it to a file\n")
