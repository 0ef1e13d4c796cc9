import numpy as np
import pandas as pd
import pytest

from offbeat.forecast.ahead import forecast_ahead
from offbeat.units import DAY, HOUR, MINUTE, SECOND


def micros(index):
    return index.as_unit("us").asi8


@pytest.mark.parametrize(
    "frequency", ["s", "7min", "h", "6h", "D", "B", "W", "28D", "MS", "ME", "QS", "QE", "YS", "YE"]
)
@pytest.mark.parametrize("timezone", ["UTC", "Europe/Berlin"])
def test_the_future_keeps_the_pace_of_a_gappy_past(frequency, timezone):
    times = micros(pd.date_range("1996-01-25", periods=70, freq=frequency, tz=timezone))
    past = np.delete(times[:40], [3, 4, 20, 37])
    assert forecast_ahead(past, np.arange(36.0), 30, timezone).times.tolist() == times[40:].tolist()


def test_days_stamped_in_utc_stay_so_in_another_zone():
    times = micros(pd.date_range("2026-02-01", periods=80, freq="D", tz="UTC"))
    assert forecast_ahead(times[:40], np.arange(40.0), 40, "Europe/Berlin").times.tolist() == times[40:].tolist()


@pytest.mark.parametrize("last", ["2026-03-28 12:00", "2026-03-31 12:00", "2026-10-24 12:00"])
def test_the_working_day_follows_the_clocks_when_they_change(last):
    hours = pd.date_range(end=pd.Timestamp(last, tz="Europe/Berlin") + pd.Timedelta("48h"), periods=900, freq="h")
    values = np.where((hours.hour >= 9) & (hours.hour < 17), 900, 100) + np.random.default_rng(0).normal(size=900)
    ahead = forecast_ahead(micros(hours)[:-48], values[:-48], 48, "Europe/Berlin")
    assert ahead.times.tolist() == micros(hours)[-48:].tolist()
    assert np.abs(ahead.expected - values[-48:]).max() < 10


def test_jittered_unsorted_samples_are_put_on_their_grid():
    random = np.random.default_rng(0)
    times = random.permutation(2000) * 5 * MINUTE + random.integers(-8 * SECOND, 8 * SECOND, 2000)
    ahead = forecast_ahead(times, np.sin(2 * np.pi * times / DAY), 100)
    assert set(np.diff(ahead.times)) == {5 * MINUTE}
    assert np.abs(ahead.expected - np.sin(2 * np.pi * ahead.times / DAY)).max() < 0.02


def test_samples_at_random_times_get_a_round_step():
    times = np.random.default_rng(0).exponential(HOUR, 1500).cumsum().astype(np.int64)
    ahead = forecast_ahead(times, np.sin(2 * np.pi * times / DAY), 24)
    assert set(np.diff(ahead.times)) == {HOUR}
    assert np.abs(ahead.expected - np.sin(2 * np.pi * ahead.times / DAY)).mean() < 0.1


def test_a_sample_decades_from_the_rest_is_left_out_and_mentioned():
    times = np.append(0, 20_000 * DAY + np.arange(500) * SECOND)
    ahead = forecast_ahead(times, np.arange(501.0), 2)
    assert ahead.expected == pytest.approx([501, 502])
    assert "1 sample(s) beyond a long gap" in ahead.description
