import numpy as np
import pandas as pd
import pytest
from scipy.signal import lfilter
from statsmodels.tsa.stattools import adfuller, pacf

from offbeat import api
from offbeat.analysis.season import find_season

STEPS = np.arange(240)
WAVE = np.sin(2 * np.pi * STEPS / 12)


def noise(length=240, seed=0):
    return np.random.default_rng(seed).normal(size=length)


def dated(values, frequency="MS"):
    return pd.Series(values, pd.date_range("2001-01-01", periods=len(values), freq=frequency))


def figures(values, frequency="MS", **options):
    return api.analyze(dated(values, frequency), **options).figures


@pytest.mark.parametrize(
    ("values", "kind"),
    [(100 + STEPS + 20 * WAVE + noise(), "additive"), ((100 + STEPS) * (1 + 0.2 * WAVE) + noise(), "multiplicative")],
    ids=["additive", "multiplicative"],
)
def test_the_season_and_its_kind_are_found(values, kind):
    analysis = api.analyze(dated(values))
    assert (analysis.figures["period"], analysis.figures["decomposition"]) == (12, kind)
    assert analysis.figures["season"]["stl"]["season_strength"] > 0.95
    assert np.abs(analysis.table.adjusted - (100 + STEPS)).max() < 6


@pytest.mark.parametrize("shape", [np.asarray, np.cumsum], ids=["noise", "random walk"])
def test_chance_is_seldom_taken_for_a_season(shape):
    assert sum(find_season(shape(noise(500, seed)), (24, 168)).period is not None for seed in range(50)) <= 2


def test_two_cycles_are_enough_for_a_clear_season():
    assert find_season((20 * WAVE + STEPS + noise())[:24], (12,)).period == 12


def test_a_week_wins_over_a_day_only_if_its_days_differ():
    hours = np.arange(1400)
    daily = 10 * np.sin(2 * np.pi * hours / 24) + noise(1400)
    assert find_season(daily, (24, 168)).periods == (24,)
    assert find_season(daily * np.where(hours % 168 < 120, 1, 0.3), (24, 168)).periods == (24, 168)


@pytest.mark.parametrize("period", [5, 37, 50])
def test_a_faint_wave_is_found_without_a_calendar(period):
    steps = np.arange(1000)
    assert find_season(0.7 * np.sin(2 * np.pi * steps / period) + noise(1000) + 0.02 * steps).period == period


def test_a_slow_swing_is_a_cycle_beside_the_season():
    found = figures(100 + 10 * WAVE + 15 * np.sin(2 * np.pi * STEPS / 55) + noise())
    assert found["period"] == 12
    assert found["season"]["cycle"] == pytest.approx(55, abs=3)


@pytest.mark.parametrize(
    ("trend", "shape"),
    [(0 * STEPS, "none"), (0.1 * STEPS, "linear"), (STEPS**2 / 500, "quadratic"), (np.abs(STEPS - 90), "piecewise")],
    ids=["none", "linear", "quadratic", "piecewise"],
)
def test_the_shape_of_the_trend_is_named(trend, shape):
    assert figures(trend + noise())["trend"]["shape"] == shape


def test_each_transform_is_the_textbook_one():
    series = dated((100 + STEPS) * (1 + 0.2 * WAVE) + noise().cumsum())
    detrended = (series - series.rolling(12).mean()) / series.rolling(12).std()
    transformed = [series, np.log(series), detrended, series.diff(), series.diff(12), detrended.diff(12)]
    expected = [adfuller(one.dropna(), result_object=True).statistic for one in transformed]
    found = api.analyze(series).figures
    assert [entry["adf_statistic"] for entry in found["stationarity"]] == pytest.approx(expected)
    assert found["first_fifth_against_rest"]["first_fifth"]["mean"] == pytest.approx(series[:48].mean())
    assert found["mildest_stationary"] not in (None, "raw", "log")


def test_an_autoregression_is_stationary_and_leaves_white_noise():
    values = lfilter([1], [1, -0.6], noise(400))
    found = figures(values, "D")
    assert found["mildest_stationary"] == "raw"
    assert found["autocorrelation"]["pacf"] == pytest.approx(pacf(values, 40, "ldb")[1:])
    assert found["residuals"]["white"]
    assert found["residuals"]["garch"] is None
    assert found["outliers"] == {"svm": [], "arima": []}


def test_bursts_of_variance_get_a_garch_fit():
    shocks, variance = noise(1500), 1.0
    for step in range(len(shocks)):
        shocks[step] *= np.sqrt(variance)
        variance = 0.05 + 0.2 * shocks[step] ** 2 + 0.75 * variance
    garch = figures(100 * shocks, "D")["residuals"]["garch"]
    assert (garch["alpha"], garch["beta"]) == pytest.approx((0.2, 0.75), abs=0.1)


def test_the_three_kinds_of_outlier_are_told_apart():
    clean = lfilter([1], [1, -0.3], noise())
    values = clean + 12 * (STEPS == 50) + 12 * (STEPS >= 120) * 0.7 ** np.abs(STEPS - 120) + 8 * (STEPS >= 190)
    analysis = api.analyze(pd.Series(values))
    found = analysis.figures["outliers"]
    kinds = {outlier["time"]: outlier["kind"] for outlier in found["arima"]}
    assert kinds == {50: "additive", 120: "temporary change", 190: "level shift"}
    assert 50 in [outlier["time"] for outlier in found["svm"]]
    assert np.abs(analysis.table.cleaned - clean)[:190].max() < 3.5
    assert analysis.table.cleaned[195:].tolist() == values[195:].tolist()


def test_a_value_that_is_only_odd_for_its_season_is_an_outlier():
    values = 100 + 30 * WAVE + noise()
    values[105] = 100
    analysis = api.analyze(dated(values))
    assert [outlier["value"] for outlier in analysis.figures["outliers"]["svm"]] == [100]
    assert analysis.table.cleaned.iloc[105] == pytest.approx(70, abs=3)


def test_the_lead_of_a_second_series_is_found_despite_a_shared_drift():
    orders = dated(noise().cumsum() + STEPS, "D")
    analysis = api.analyze(orders.shift(3) + 0.1 * noise(seed=1), against=orders[20:])
    assert analysis.figures["cross_correlation"]["best_lag"] == 3
    assert "leads this one by 3 days" in str(analysis)


def test_a_long_series_is_resampled_for_costly_tests_yet_shows_a_single_spike():
    minutes = np.arange(60_000)
    values = 100 + 20 * np.sin(2 * np.pi * minutes / 1440) + noise(60_000)
    values[31_234] += 12
    analysis = api.analyze(dated(values, "min"))
    assert analysis.figures["period"] == 1440
    assert max(entry["points"] for entry in analysis.figures["stationarity"]) <= 5000
    assert "at most 5,000 points" in str(analysis)
    assert [outlier["value"] for outlier in analysis.figures["outliers"]["svm"]] == [values[31_234]]
