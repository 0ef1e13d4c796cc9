"""What an outage, a lasting change or a series' first days leave behind."""

import numpy as np
import pytest

from offbeat.units import DAY, HOUR, MINUTE
from tests.detect.scenes import daily_wave, every, noise, run
from tests.support.series import daily

DAY_ROWS = 288
TIMES = every(5 * MINUTE, 26 * DAY_ROWS)
HEALTHY = daily_wave(TIMES) + noise(2, len(TIMES))
START = 18 * DAY_ROWS


def late(rows):
    return [row for row in rows if row >= 10 * DAY_ROWS]


def test_the_first_normal_sample_ends_an_outage():
    values = HEALTHY.copy()
    values[START : START + 12] = 0
    outcome = run(TIMES, values)
    assert late(outcome.anomalies) == list(range(START, START + 12))
    assert outcome.incidents["ended_at"][-1] == TIMES[START + 12]


def test_a_step_does_not_hide_a_smaller_one_two_days_later():
    rows = np.arange(len(TIMES))
    second = START + 2 * DAY_ROWS + 100
    outcome = run(TIMES, HEALTHY + 60 * (rows >= START) + 30 * (rows >= second))
    assert late(outcome.alerts) == [START, second]


def test_a_day_that_moves_by_three_hours_is_normal_within_two_days():
    moved = daily_wave(TIMES - 3 * HOUR * (TIMES[START] <= TIMES))
    anomalies = late(run(TIMES, moved + noise(2, len(TIMES))).anomalies)
    assert START == anomalies[0] < anomalies[-1] < START + 2 * DAY_ROWS


@pytest.mark.parametrize("seed", range(3))
def test_the_band_narrows_as_soon_as_the_season_is_known(seed):
    times = every(HOUR, 5 * 24)
    results = run(times, daily_wave(times) + noise(1, len(times), seed)).results[-12:]
    assert (results["upper"] - results["expected"]).max() < 12


def test_a_long_outage_does_not_hide_a_small_spike_days_later():
    values, spike = HEALTHY.copy(), START + 6 * DAY_ROWS + 80
    values[START + 80 : START + 152] = 0
    values[spike] += 20
    assert late(run(TIMES, values).alerts) == [START + 80, spike]


@pytest.mark.parametrize(
    ("step", "rows", "spike"),
    [(MINUTE, 2 * 1440, 4), (MINUTE, 2 * 1440, 15), (HOUR, 30 * 24, 70), (HOUR, 30 * 24, 75)],
)
def test_a_spike_while_the_noise_is_measured_afresh_does_not_make_later_noise_seem_dead(step, rows, spike):
    """It is measured in a series' first samples, and again once the season is known."""
    times, values = daily(rows * step / DAY, step=step, seed=spike % 3)
    values[spike] += 900
    assert set(run(times, values).anomalies) <= {spike}
