"""Series whose season and noise grow and shrink with their level, as traffic does."""

import numpy as np
import pytest

from offbeat.units import DAY, HOUR, MINUTE
from tests.detect.scenes import MONDAY, daily_wave, every, noise, run

DAYS = 42


def traffic(step, weekend=1.0):
    times = every(step, DAYS * DAY // step)
    days = (times - MONDAY) / DAY
    return times, days, (daily_wave(times) + noise(2, len(times))) * np.where(days % 7 >= 5, weekend, 1)


def alert_days(times, values):
    return [day for day in ((times[run(times, values).alerts] - MONDAY) / DAY).round(1).tolist() if day > 14]


@pytest.mark.parametrize("factor", [0.3, 2, 10])
@pytest.mark.parametrize("step", [5 * MINUTE, HOUR])
def test_traffic_that_is_multiplied_alerts_once(step, factor):
    times, days, values = traffic(step)
    assert alert_days(times, values * np.where(days >= 20.5, factor, 1)) == [20.5]


@pytest.mark.parametrize("factor", [0.5, 2])
@pytest.mark.parametrize("day", [19.5, 22.5])
def test_that_holds_with_quiet_weekends_and_for_a_change_on_one(day, factor):
    times, days, values = traffic(HOUR, weekend=0.4)
    assert alert_days(times, values * np.where(days >= day, factor, 1)) == [day]


@pytest.mark.parametrize("day", [26, 36])
def test_a_spike_is_seen_after_traffic_has_doubled(day):
    times, days, values = traffic(5 * MINUTE)
    values[days == day] += 26
    assert alert_days(times, values * np.where(days >= 20.5, 2, 1)) == [20.5, day]


@pytest.mark.parametrize("factor", [0.4, 2.5])
def test_the_return_from_four_such_days_is_no_anomaly(factor):
    times, days, values = traffic(5 * MINUTE)
    assert alert_days(times, values * np.where((days >= 20.5) & (days < 24.5), factor, 1)) == [20.5]


@pytest.mark.parametrize("sign", [1, -1])
@pytest.mark.parametrize("daily_growth", [0.98, 1.03])
def test_steady_growth_hides_no_spike(daily_growth, sign):
    times, days, values = traffic(5 * MINUTE)
    values[days == 36] += 26
    assert alert_days(times, sign * values * daily_growth**days) == [36]


def test_two_days_at_another_size_hide_no_spike_weeks_later():
    times, days, values = traffic(5 * MINUTE)
    values[days == 36] += 26
    assert alert_days(times, values * np.where((days >= 20.5) & (days < 22.5), 0.4, 1)) == [20.5, 36]


@pytest.mark.parametrize("size", [60, 300])
@pytest.mark.parametrize("daily_growth", [0.99, 1.01])
def test_a_nightly_job_keeps_its_size_while_traffic_changes(daily_growth, size):
    times, days, values = traffic(5 * MINUTE)
    assert alert_days(times, values * daily_growth**days + size * (times % DAY == 2 * HOUR)) == []


def test_a_week_stays_known_after_a_hundredfold_growth():
    days = np.arange(1200)
    values = 100 * np.where(days % 7 >= 5, 0.6, 1) * np.exp(days / 200) * (1 + noise(0.03, len(days), 1))
    outcome = run(every(DAY, len(days)), values)
    assert outcome.fits[-1].description["season"] != "none"
    assert [day for day in outcome.alerts if day > 900] == []
