import subprocess
import sys
from datetime import timedelta, timezone

import numpy as np
import pandas as pd
import pytest

from offbeat import api

HOURS = pd.date_range("2026-03-27", periods=95, freq="h", tz="Europe/Berlin")


def test_a_forward_fill_never_looks_ahead():
    series = pd.Series([1, 2, np.nan, 4, 5, 9], [0, 1, 2, 3, 4, 6])
    assert api.prepare(series, fill="forward").tolist() == [1, 2, 2, 4, 5, 5, 9]
    assert api.prepare(series).tolist() == [1, 2, 3, 4, 5, 7, 9]


@pytest.mark.parametrize("how", ["sum", "mean", "last"])
def test_hours_become_local_days(how):
    series = pd.Series(np.arange(95.0), HOURS)
    daily = api.prepare(series, resample="1d", resample_by=how)
    assert daily.to_dict() == pytest.approx(series.resample("D").agg(how).to_dict())


def test_months_become_days():
    months = pd.Series([31.0, 56, 93], pd.date_range("2026-01-01", periods=3, freq="MS"))
    assert api.prepare(months, resample="1d", resample_by="sum").tolist() == [1] * 31 + [2] * 28 + [3] * 31
    assert api.prepare(months, resample="1d", resample_by="last")["2026-01-31"] == 31
    assert api.prepare(months, resample="1d")["2026-02-15"] == 74.5


def test_smoothing_takes_the_mean_of_the_last_steps():
    assert api.prepare(pd.Series([3.0, 9, 0, 6]), smooth=3).tolist() == [3, 6, 4, 5]


def test_the_table_holds_the_moving_averages():
    series = pd.Series(np.random.default_rng(0).normal(size=15))
    table = api.analyze(series, window=5).table
    expected = {
        "trailing_average": series.rolling(5).mean(),
        "centred_average": series.rolling(5, center=True).mean(),
        "cumulative_average": series.cumsum() / np.arange(1, 16),
        "exponential_average": series.ewm(alpha=1 / 3, adjust=False).mean(),
        "bollinger_upper": series.rolling(5).mean() + 2 * series.rolling(5).std(),
    }
    pd.testing.assert_frame_equal(table[list(expected)], pd.DataFrame(expected))


@pytest.mark.parametrize(
    "index",
    [
        pd.RangeIndex(0, 400, 10),
        pd.period_range("2020Q1", periods=40, freq="Q"),
        pd.date_range("2026-02-20", periods=40, freq="D", tz="Europe/Berlin"),
        pd.date_range("2020-01-01", periods=40, freq="MS", tz=timezone(timedelta(hours=5, minutes=30))),
        pd.date_range("2020-01-31", periods=40, freq="ME", unit="ns"),
    ],
    ids=["integers", "periods", "zoned", "offset", "naive"],
)
def test_a_forecast_continues_the_index_in_its_own_kind(index):
    result = api.forecast(pd.Series(np.arange(30), index[:30]), 10, "linear")
    assert result.index.tolist() == index[30:].tolist()
    assert result.expected.tolist() == pytest.approx(range(30, 40))
    assert result.attrs["coefficients"]["t"] == pytest.approx(1)


def test_compare_gives_a_row_a_model_and_says_what_it_skipped():
    price = pd.Series(np.random.default_rng(0).random(11))
    table = api.compare(5 * price, ["naive", "linear", "arima"], exog=price.to_frame("price"))
    assert table.index.tolist() == ["linear", "naive"]
    assert table.rmse["linear"] == pytest.approx(0, abs=1e-9)
    assert table.attrs["skipped"] == {"arima": "arima needs 10 points, and has 8"}


@pytest.mark.parametrize(
    ("series", "cause"),
    [([1, 2], "not a list"), (pd.Series(["a", "b"]), "must be numbers"), (pd.Series([1, 2], ["a", "b"]), "the index")],
)
def test_what_is_no_series_of_numbers_is_refused(series, cause):
    with pytest.raises(api.OffbeatError, match=cause):
        api.analyze(series)


def test_importing_offbeat_loads_no_library():
    code = "import sys, offbeat; sys.exit('numpy' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0
