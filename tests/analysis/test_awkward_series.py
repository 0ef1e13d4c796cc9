import numpy as np
import pandas as pd
import pytest

from offbeat import api
from offbeat.analysis.coarse import Coarse
from offbeat.analysis.prepare import fill_gaps_in_season
from offbeat.analysis.study.parts import study_trend

DAYS = pd.date_range("2024-01-01", periods=200)
WEEK = np.resize([0.0, 5, 8, 10, 30, 60, -40], 200)


def noise(seed=0):
    return np.random.default_rng(seed).normal(size=200)


def shape(values):
    return study_trend(values, Coarse.of(len(values), ())).shape


@pytest.fixture
def sales():
    return pd.Series(200 + 0.3 * np.arange(200) + WEEK + 5 * noise(), DAYS)


def test_gaps_do_not_flatten_the_season(sales):
    indices = api.analyze(sales.sample(frac=0.75, random_state=1)).figures["season"]["indices"]
    assert np.ptp(indices) == pytest.approx(np.ptp(WEEK), rel=0.05)


def test_a_gap_in_a_steep_trend_is_filled_on_it():
    values = np.where(np.arange(36) == 8, np.nan, np.arange(36.0))
    assert fill_gaps_in_season(values, 12)[8] == pytest.approx(8, abs=0.5)


def test_gaps_do_not_change_the_unit_of_mase(sales):
    gappy = sales.mask((np.arange(200) % 5 == 2) & (np.arange(200) < 140))
    whole, holed = (api.compare(series, "naive").mase["naive"] for series in (sales, gappy))
    assert holed == pytest.approx(whole, rel=0.15)


def test_the_sum_of_half_a_week_is_no_slump(sales):
    weeks = api.prepare(sales[2:], resample="1w", resample_by="sum")
    assert weeks.to_dict() == pytest.approx(sales.resample("W-MON", closed="left", label="left").sum()[1:-1].to_dict())


def test_a_sum_counts_each_uneven_sample():
    seconds = np.random.default_rng(0).choice(10 * 86400, 300, replace=False)
    events = pd.Series(1.0, DAYS[0] + pd.to_timedelta(seconds, "s"))
    days = api.prepare(events, resample="1d", resample_by="sum")
    assert len(days) >= 8
    assert days.tolist() == events.resample("D").sum()[days.index].tolist()


def test_a_total_dated_at_the_end_of_a_month_is_shared_over_that_month():
    months = pd.Series([31.0, 56, 93], pd.date_range("2026-01-31", periods=3, freq="ME"))
    days = api.prepare(months, resample="1d", resample_by="sum")
    assert days.resample("ME").sum().to_dict() == months.to_dict()


def test_resampled_periods_keep_distinct_times():
    months = pd.Series([1.0, 2, 3], pd.period_range("2026-01", periods=3, freq="M"))
    assert api.prepare(months, resample="1d").index.is_unique


def test_a_random_walk_seldom_has_a_trend_unless_it_drifts():
    assert sum(shape(noise(seed).cumsum()) != "none" for seed in range(12)) <= 2
    assert shape((noise() + 0.5).cumsum()) != "none"


def test_a_bend_too_slight_to_see_is_a_line():
    steps = np.arange(200.0)
    assert shape(steps + 0.0003 * steps**2 + noise()) == "linear"


def test_sparse_counts_have_no_level_shift_and_no_telling_lag():
    analysis = api.analyze(pd.Series(np.random.default_rng(1).poisson(0.3, 200), DAYS))
    assert "level shift" not in [outlier["kind"] for outlier in analysis.figures["outliers"]["arima"]]
    assert "stands out at no lag" in str(analysis)


def test_days_that_never_have_a_sample_are_not_forecast(sales):
    ahead = api.forecast(sales[DAYS.day_of_week < 6], 7, "seasonal-naive")
    assert ahead.index.day_of_week.tolist() == [4, 5, 0, 1, 2, 3, 4]
    assert ahead.expected.iloc[2] == sales["2024-07-15"]


def test_arima_by_hand_forecasts_a_random_walk_as_flat():
    walk = pd.Series(noise().cumsum())
    ahead = api.forecast(walk, 4, "arima", order=(0, 1, 0))
    assert ahead.expected.tolist() == pytest.approx([walk.iloc[-1]] * 4)
    reach = 1.96 * np.sqrt((walk.diff() ** 2).mean() * np.arange(1, 5))
    assert (ahead.upper - ahead.expected).tolist() == pytest.approx(reach, rel=1e-3)


def test_arima_has_an_interval_when_the_steps_have_a_variance_of_one():
    walk = pd.Series(np.append(0, np.resize([1.0, -1], 64).cumsum()))
    assert api.forecast(walk, 1, "arima", order=(0, 1, 0)).upper.tolist() == pytest.approx([1.96], abs=1e-3)


def test_an_index_of_plain_dates_is_read(sales):
    assert api.prepare(sales.set_axis(DAYS.date)).index.tolist() == DAYS.tolist()


@pytest.mark.parametrize(
    ("call", "cause"),
    [
        (lambda sales: api.forecast(sales, 2.0), "whole numbers"),
        (lambda sales: api.forecast(sales, 2, period=7.0), "whole numbers"),
        (lambda sales: api.analyze(sales, window=2.5), "window must be"),
        (lambda sales: api.compare(sales, origins=2, horizon=-3), "horizon must be"),
        (lambda sales: api.analyze(sales * 1e160), "larger unit"),
    ],
)
def test_a_slip_is_named(sales, call, cause):
    with pytest.raises(api.OffbeatError, match=cause):
        call(sales)
