"""A model keeps its seasons, rhythm and peaks in 16 bits each, and must be none the worse for it."""

import numpy as np
import pytest

from offbeat.units import DAY, MINUTE, SECOND
from tests.detect.scenes import every, noise, run

DAYS = 20


@pytest.mark.parametrize("unit", [1e-100, 1, 1e100])
def test_a_small_spike_in_the_night_shows_beside_a_daily_peak_a_million_times_the_noise(unit):
    times = every(5 * MINUTE, DAYS * 288)
    values = 100 + noise(1, len(times)) + 1e6 * (times % DAY < 30 * MINUTE)
    values[-100] += 50
    assert np.flatnonzero(run(times, unit * values).results["alert"][-2000:]).tolist() == [1900]


def test_a_season_ten_thousand_times_the_noise_raises_no_alert_and_hides_no_spike():
    times = every(5 * MINUTE, DAYS * 288)
    values = 1e4 * np.sin(2 * np.pi * (times % DAY) / DAY) + noise(1, len(times))
    values[-100] += 100
    assert np.flatnonzero(run(times, values).results["alert"][-2000:]).tolist() == [1900]


def test_a_rhythm_is_found_after_a_huge_value_has_passed_through_the_ring():
    times = every(10 * SECOND, 6000)
    values = 10.0 * (np.arange(6000) % 7) + noise(0.1, 6000)
    values[50] = 1e30
    results = run(times, values).results
    assert np.abs(results["expected"] - values)[-500:].max() < 3
