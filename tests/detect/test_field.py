"""Situations that monitoring tools are known to get wrong. Unless stated, six weeks of hourly history come first."""

import numpy as np
import pandas as pd
import pytest

from offbeat.detect.records import Ending, Reason, Status
from offbeat.units import DAY, FAR_PAST, HOUR, MINUTE
from tests.detect.scenes import daily_wave, every, noise, run

HISTORY = 6 * 7 * 24


def width(outcome, row):
    return outcome.results["upper"][row] - outcome.results["lower"][row]


def test_only_the_one_odd_value_of_a_constant_is_flagged():
    outcome = run(every(HOUR, 1004), [7] * 1001 + [12, 7, 7])
    assert outcome.anomalies == [1001]
    assert np.isfinite(outcome.results["score"][1001])


@pytest.mark.parametrize("scatter", [0, 5])
def test_a_dip_in_a_rising_line_leaves_no_echo(scatter):
    values = 1000 + 2.0 * np.arange(HISTORY + 200) + noise(scatter, HISTORY + 200)
    values[HISTORY] -= 300
    outcome = run(every(HOUR, len(values)), values)
    assert [row for row in outcome.anomalies if row > 500] == [HISTORY]
    assert outcome.fits[-1].description["model"] == "linear trend"


def test_fourteen_daily_values_are_enough_and_the_band_does_not_depend_on_the_new_one():
    high, usual = (run(every(DAY, 15), [*(200 + noise(2, 14)), last]) for last in (300, 200))
    assert (high.anomalies, usual.anomalies) == ([14], [])
    band = ["expected", "lower", "upper"]
    assert high.results[band][-1] == usual.results[band][-1]


@pytest.mark.parametrize("seed", range(5))
def test_a_second_drop_alerts_and_the_first_hardly_widens_the_band(seed):
    healthy = 500 + noise(20, HISTORY + 150, seed)
    values = healthy.copy()
    values[HISTORY : HISTORY + 6] = values[HISTORY + 96 : HISTORY + 102] = 50
    outcome, unharmed = run(every(HOUR, len(values)), values), run(every(HOUR, len(values)), healthy)
    assert [row for row in outcome.alerts if row > 500] == [HISTORY, HISTORY + 96]
    before_second = slice(HISTORY + 72, HISTORY + 96)
    assert width(outcome, before_second).mean() < 1.1 * width(unharmed, before_second).mean()


def test_a_huge_value_alerts_and_leaves_no_trace():
    times = every(HOUR, HISTORY + 400)
    values = np.random.default_rng(0).uniform(4, 6, len(times))
    values[HISTORY], values[HISTORY + 48] = 1e12, 15
    outcome, without = run(times, values), run(np.delete(times, HISTORY), np.delete(values, HISTORY))
    assert [row for row in outcome.alerts if row > 500] == [HISTORY, HISTORY + 48]
    np.testing.assert_allclose(outcome.results["score"][HISTORY + 1 :], without.results["score"][HISTORY:], atol=1e-6)


def test_a_huge_value_every_night_becomes_normal():
    times = every(5 * MINUTE, 10 * 288)
    values = 20 + noise(1, len(times)) + 1e6 * (times % DAY == 3 * HOUR)
    assert [row for row in run(times, values).alerts if row > 6 * 288] == []


def test_a_burst_among_three_events_a_day_is_flagged():
    values = np.random.default_rng(0).poisson(3 / 24, HISTORY + 1).astype(float)
    values[-1] = 80
    outcome = run(every(HOUR, len(values)), values)
    assert outcome.model["status"] == Status.WATCHING
    assert [row for row in outcome.alerts if row > 300] == [HISTORY]
    assert np.nanmin(outcome.results["lower"]) == 0


@pytest.mark.parametrize("later_days", [3, 30])
def test_a_lasting_step_is_one_incident_that_closes_as_a_new_level_after_a_day(later_days):
    later = HISTORY + later_days * 24
    values = np.where(np.arange(later + 1) < HISTORY, 120, 180) + noise(4, later + 1)
    values[-1] = 260
    outcome = run(every(HOUR, len(values)), values)
    assert [row for row in outcome.alerts if row > 500] == [HISTORY, later]
    step = outcome.incidents[-1]
    assert (step["ending"], step["closed_at"] - step["started_at"]) == (Ending.NEW_LEVEL, DAY)
    assert outcome.results["expected"][HISTORY + 25] == pytest.approx(180, abs=5)


def test_the_end_of_a_three_day_outage_is_no_second_incident():
    times = every(HOUR, HISTORY + 400)
    values = daily_wave(times) + noise(2, len(times))
    values[HISTORY : HISTORY + 72] = 0
    assert [row for row in run(times, values).alerts if row > 500] == [HISTORY]


def test_traffic_that_doubles_for_good_is_one_incident():
    times = every(15 * MINUTE, 60 * 96)
    values = (daily_wave(times) + noise(2, len(times))) * np.where(np.arange(len(times)) < 2000, 1, 2)
    assert [row for row in run(times, values).alerts if row > 1000] == [2000]


def test_a_series_that_wakes_from_zero_is_one_incident():
    times = every(5 * MINUTE, 20 * 288)
    values = np.where(np.arange(len(times)) < 2000, 0, 500 + noise(30, len(times)))
    assert run(times, values).alerts == [2000]


def test_with_rises_only_a_fall_is_silent():
    values = np.random.default_rng(0).poisson(90, HISTORY + 30).astype(float)
    values[HISTORY : HISTORY + 3], values[HISTORY + 20] = 5, 400
    assert [row for row in run(every(HOUR, len(values)), values, direction="up").alerts if row > 500] == [HISTORY + 20]


def test_an_incident_stays_open_across_a_gap():
    times = np.concatenate([every(MINUTE, 5010), every(MINUTE, 10) + 5010 * MINUTE + 2 * HOUR])
    outcome = run(times, np.where(np.arange(5020) < 5000, 50, 90) + noise(1, 5020))
    assert outcome.alerts == [5000]
    assert len(outcome.incidents) == 0
    assert outcome.model["incident"]["started_at"] != FAR_PAST


def test_office_hours_follow_a_clock_change():
    times = every(HOUR, 9 * 7 * 24)
    hours = pd.to_datetime(times, unit="us", utc=True).tz_convert("Europe/Berlin").hour
    values = np.where((hours >= 9) & (hours < 17), 900, 100) + noise(10, len(times))
    assert [row for row in run(times, values, timezone="Europe/Berlin").alerts if row > HISTORY] == []
    assert [row for row in run(times, values).alerts if row > HISTORY] != []


@pytest.mark.parametrize(("last", "reasons"), [(4000, []), (300, [Reason.DROP])])
def test_the_last_day_of_february_is_a_month_end(last, reasons):
    days = pd.date_range("2025-03-01", "2026-02-28", tz="UTC", unit="us")
    values = np.where(days.is_month_end, 4000, 300) + noise(10, len(days))
    values[-1] = last
    outcome = run(days.asi8, values)
    assert [Reason(code) for code in outcome.results["reason"][150:] if code] == reasons


def test_weekends_are_learned():
    times = every(HOUR, HISTORY + 168)
    values = np.where(np.arange(len(times)) // 24 % 7 < 5, 800, 150) + noise(15, len(times))
    values[HISTORY + 60 : HISTORY + 64] = 150
    assert [row for row in run(times, values).alerts if row > 21 * 24] == [HISTORY + 60]


@pytest.mark.parametrize(("share", "alerts"), [(0.4, 0), (-1, 1)])
def test_the_first_weekend_may_be_as_quiet_as_the_night_and_no_quieter(share, alerts):
    times = every(5 * MINUTE, 8 * 288)
    swing = (daily_wave(times) - 60) * np.where(np.arange(len(times)) // 288 % 7 < 5, 1, share)
    outcome = run(times, 160 + swing + noise(2, len(times)))
    assert min(len([row for row in outcome.alerts if row > 3 * 288]), 1) == alerts
