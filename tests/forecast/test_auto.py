import numpy as np
import pytest

from offbeat.forecast.models import forecast_values
from offbeat.forecast.task import Settings


def load(length, short, long, seed):
    """A short season, a dip at the end of each long one, a level that wanders, and noise."""
    random, steps = np.random.default_rng(seed), np.arange(length)
    dip = np.where(steps % long >= long * 5 // 7, 0.6, 1) if long else 1
    level = 100 + random.normal(0, 3 / np.sqrt(length), length).cumsum()
    return level * (1 + 0.4 * np.sin(2 * np.pi * steps / short)) * dip + random.normal(0, 4, length)


def miss(values, horizon, periods, settings=Settings()):  # noqa: B008
    return np.abs(forecast_values(values[:-horizon], horizon, settings, periods).expected - values[-horizon:]).mean()


@pytest.mark.parametrize(
    ("length", "horizon", "periods", "has_long"),
    [
        (120, 12, (12,), False),
        (200, 14, (7, 364), False),
        (900, 48, (24, 168), True),
        (8000, 120, (1440, 10080), False),
    ],
    ids=["monthly", "daily", "hourly", "per-minute"],
)
def test_auto_beats_seasonal_naive(length, horizon, periods, has_long):
    series = [load(length, periods[0], periods[-1] * has_long, seed) for seed in range(8)]
    auto = np.mean([miss(values, horizon, periods) for values in series])
    naive = np.mean([miss(values, horizon, periods, Settings("seasonal-naive")) for values in series])
    assert auto < 0.9 * naive


def test_the_interval_holds_about_95_percent_of_what_follows():
    inside = []
    for seed in range(30):
        values = load(700, 24, 168, seed)
        forecast = forecast_values(values[:-48], 48, Settings(), (24, 168))
        inside.append((forecast.lower <= values[-48:]) & (values[-48:] <= forecast.upper))
    assert 0.93 < np.mean(inside) < 0.985


def test_the_interval_of_a_random_walk_widens():
    forecast = forecast_values(np.random.default_rng(0).normal(size=600).cumsum(), 40, Settings())
    widths = forecast.upper - forecast.lower
    assert widths[-1] > 2 * widths[0]


def test_a_period_that_no_calendar_has_is_found():
    sawtooth = np.arange(800) % 37 + np.random.default_rng(0).normal(0, 0.3, 800)
    assert miss(sawtooth, 74, (24, 168)) < 0.5


@pytest.mark.parametrize("place", [100, 600, 651])
def test_one_huge_value_changes_little(place):
    clean = load(700, 24, 0, seed=1)
    spoiled = clean.copy()
    spoiled[place] = 1e12
    assert miss(spoiled, 48, (24, 168)) < 1.2 * miss(clean, 48, (24, 168))


def test_a_missing_day_keeps_its_shape():
    values = load(700, 24, 0, seed=2)
    gappy = values.copy()
    gappy[620:650] = np.nan
    assert miss(gappy, 48, (24, 168)) < 1.2 * miss(values, 48, (24, 168))


def test_a_horizon_far_longer_than_the_history_keeps_the_season():
    values = 50 + np.resize(10 * np.sin(2 * np.pi * np.arange(24) / 24), 9500)
    forecast = forecast_values(values[:500] + np.random.default_rng(0).normal(0, 0.2, 500), 9000, Settings(), (24, 168))
    assert np.abs(forecast.expected - values[500:]).max() < 2


def test_a_new_level_is_followed():
    values = 100 + np.random.default_rng(0).normal(size=400) + 80 * (np.arange(400) >= 340)
    assert miss(values, 20, ()) < 3


def test_a_straight_line_goes_on():
    assert miss(np.arange(60.0), 10, ()) < 0.1


def test_counts_are_never_forecast_below_zero():
    forecast = forecast_values(np.random.default_rng(0).poisson(0.4, 500).astype(float), 24, Settings(), (24, 168))
    assert forecast.lower.min() == 0
    assert forecast.upper.min() >= 1


@pytest.mark.parametrize("unit", [1e-12, 1e12])
def test_the_unit_does_not_matter(unit):
    values = load(400, 24, 0, seed=3)
    plain, scaled = (forecast_values(values * factor, 24, Settings(), (24,)) for factor in (1, unit))
    np.testing.assert_allclose([scaled.expected / unit, scaled.upper / unit], [plain.expected, plain.upper], rtol=1e-5)
