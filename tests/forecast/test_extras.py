import sys

import numpy as np
import pytest

from offbeat.errors import OffbeatError
from offbeat.forecast.models import MODELS, forecast_values
from offbeat.forecast.task import Settings

EXTRAS = ["prophet", "lstm"]


@pytest.mark.parametrize("model", EXTRAS)
def test_a_missing_extra_says_how_to_install_it(model, monkeypatch):
    monkeypatch.setitem(sys.modules, MODELS[model].package, None)
    with pytest.raises(OffbeatError, match=rf"pip install 'offbeat\[{model}\]'"):
        forecast_values(np.arange(50.0), 3, Settings(model))


@pytest.mark.heavy
@pytest.mark.parametrize("model", EXTRAS)
def test_an_extra_follows_season_and_trend_in_silence(model, monthly_sales, capfd):
    past, actual = np.split(monthly_sales.to_numpy(), [-12])
    forecast = forecast_values(past, 12, Settings(model), (12,))
    assert np.mean(np.abs(forecast.expected / actual - 1)) < 0.035
    assert np.mean((forecast.lower < actual) & (actual < forecast.upper)) > 0.6
    assert capfd.readouterr() == ("", "")


@pytest.mark.heavy
def test_the_lstm_learns_what_no_season_was_given_for():
    values = np.sin(np.arange(420) / 2.7)
    forecast = forecast_values(values[:400], 20, Settings("lstm", period=1))
    assert np.abs(forecast.expected - values[400:]).max() < 0.2


@pytest.mark.heavy
def test_prophet_takes_a_regressor():
    random = np.random.default_rng(0)
    price = random.normal(10, 1, 210)
    sales = 500 - 20 * price + random.normal(size=210)
    forecast = forecast_values(sales[:200], 10, Settings("prophet"), exog={"price": price})
    assert np.abs(forecast.expected - sales[200:]).max() < 4
