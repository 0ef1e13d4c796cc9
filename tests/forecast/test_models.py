import warnings

import numpy as np
import pytest

from offbeat.errors import OffbeatError
from offbeat.forecast.models import MODELS, forecast_values
from offbeat.forecast.task import Settings

BUILT_IN = [name for name, model in MODELS.items() if not model.package]
SEASONAL = ["auto", "quadratic-seasonal", "fourier", "holt-winters", "stl", "arima"]


def noise(length, seed=0):
    return np.random.default_rng(seed).normal(size=length)


@pytest.mark.parametrize("model", SEASONAL)
def test_a_seasonal_model_follows_season_and_trend(model, monthly_sales):
    past, actual = np.split(monthly_sales.to_numpy(), [-12])
    forecast = forecast_values(past, 12, Settings(model, log=model != "holt-winters"), (12,))
    assert np.mean(np.abs(forecast.expected / actual - 1)) < (0.08 if model == "fourier" else 0.04)
    assert np.mean((forecast.lower < actual) & (actual < forecast.upper)) > 0.6
    assert np.mean((forecast.upper - forecast.lower) / actual) < 0.3


@pytest.mark.parametrize("model", BUILT_IN)
@pytest.mark.parametrize(
    "values",
    [[1, 2], [3, 1, 2, 5, 4], [7] * 30, [0] * 29 + [1], list(range(30)), [1, -1] * 15, [1, *[np.nan] * 28, 2]],
    ids=["two", "five", "constant", "one event", "line", "alternating", "hollow"],
)
def test_an_awkward_series_gets_a_forecast_or_a_sentence(model, values):
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        try:
            forecast = forecast_values(np.array(values, float), 5, Settings(model), (12,))
        except OffbeatError as error:
            assert model != "auto"
            assert model in str(error).lower()  # noqa: PT017
        else:
            assert (forecast.lower <= forecast.expected).all()
            assert (forecast.expected <= forecast.upper).all()
    assert not caught


def test_the_baselines_repeat_the_last_value_or_cycle():
    values = np.array([1.0, 5, 9, 2, 6, 10])
    assert forecast_values(values, 2, Settings("naive")).expected.tolist() == [10, 10]
    assert forecast_values(values, 4, Settings("seasonal-naive", period=3)).expected.tolist() == [2, 6, 10, 2]


def test_a_trend_shows_its_coefficients_on_steps_counted_from_one():
    steps = np.arange(1, 41)
    forecast = forecast_values(5 + 2 * steps + 0.5 * steps**2, 1, Settings("quadratic"))
    assert forecast.coefficients == pytest.approx({"intercept": 5, "t": 2, "t^2": 0.5})
    assert forecast.expected == pytest.approx(5 + 82 + 0.5 * 41**2)


def test_piecewise_carries_on_the_last_slope():
    steps = np.arange(1, 201)
    forecast = forecast_values(np.minimum(steps, 360 - 2 * steps) + noise(200), 10, Settings("piecewise"))
    assert forecast.expected[-1] == pytest.approx(360 - 420, abs=3)


def test_logs_shift_a_series_that_is_not_positive():
    values = np.exp(np.arange(30) / 10) - 3
    forecast = forecast_values(values, 1, Settings("linear", log=True))
    assert forecast.expected == pytest.approx(np.exp(3) - 3)
    assert "plus 3" in forecast.description


@pytest.mark.parametrize("criterion", ["aic", "aicc", "bic"])
def test_arima_finds_an_autoregression(criterion):
    values = 50 + np.convolve(noise(400), 0.7 ** np.arange(50))[:400]
    forecast = forecast_values(values, 30, Settings("arima", criterion=criterion))
    assert criterion in forecast.description.lower()
    assert forecast.coefficients["ar.L1"] == pytest.approx(0.7, abs=0.15)
    assert forecast.upper[0] - forecast.expected[0] == pytest.approx(1.96, rel=0.1)


def test_arima_takes_an_order_by_hand(monthly_sales):
    forecast = forecast_values(monthly_sales.to_numpy(), 3, Settings("arima", order=(0, 1, 1, 0, 1, 1)), (12,))
    assert forecast.description == "ARIMA(0,1,1)(0,1,1)[12]"
    assert set(forecast.coefficients) == {"ma.L1", "ma.S.L12"}


@pytest.mark.parametrize("model", [name for name in BUILT_IN if MODELS[name].takes_exog])
def test_a_regressor_explains_what_the_past_cannot(model):
    price = 10 + noise(210, seed=1)
    sales = 500 - 20 * price + noise(210)
    forecast = forecast_values(sales[:200], 10, Settings(model), exog={"price": price})
    assert np.abs(forecast.expected - sales[200:]).max() < 4
    assert forecast.coefficients["exog price"] == pytest.approx(-20, abs=0.5)


def test_a_model_that_takes_no_regressor_names_those_that_do():
    with pytest.raises(OffbeatError, match="stl takes no outside regressors; these do: auto, linear"):
        forecast_values(noise(50), 1, Settings("stl"), exog={"price": noise(51)})
