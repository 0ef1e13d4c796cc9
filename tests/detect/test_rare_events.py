"""Counts that are mostly zero, and flags that look like them."""

import numpy as np
import pytest

from offbeat.detect.records import Reason
from offbeat.units import HOUR, MINUTE, SECOND
from tests.detect.scenes import daily_wave, every, run

TIMES = every(HOUR, 63 * 24)
BY_DAY = (daily_wave(TIMES) - 55) / 45 / 24
LATE = 50 * 24


def orders(a_day, seed=0):
    return np.random.default_rng(seed).poisson(a_day * BY_DAY).astype(float)


@pytest.mark.parametrize("a_day", [0.8, 1.5, 4])
@pytest.mark.parametrize("seed", range(3))
def test_an_order_now_and_then_is_no_news(a_day, seed):
    outcome = run(TIMES, orders(a_day, seed))
    assert [row for row in outcome.alerts if row > 7 * 24] == []
    assert (outcome.results["lower"][7 * 24 :] == 0).all()


def test_nor_is_one_tick_of_a_counter_that_is_scraped_a_little_unevenly():
    rng = np.random.default_rng(0)
    rates = rng.poisson(0.001, 20_000) / rng.normal(15, 0.05, 20_000)
    first, _, after_a_gap, *_ = np.flatnonzero(rates)
    rates[after_a_gap] /= 2
    scraped = np.arange(len(rates)) != after_a_gap - 1
    assert run(every(15 * SECOND, len(rates))[scraped], rates[scraped]).alerts == [first]


def test_a_whole_number_that_stays_where_it_was_has_not_dropped():
    values = np.full(120, 17.0)
    values[[0, 45, 88]] = 15, 18, 18
    assert run(every(5 * SECOND, len(values)), values).anomalies == [45, 88]


def test_a_run_of_small_counts_is():
    values = orders(0.5)
    values[LATE : LATE + 8] = 2
    assert [row for row in run(TIMES, values).alerts if row > 7 * 24] in ([LATE + 1], [LATE + 2])


def test_so_is_a_long_silence():
    values = orders(8)
    values[LATE:] = 0
    outcome = run(TIMES, values)
    assert (outcome.reasons[-1], LATE < outcome.alerts[-1] < LATE + 7 * 24) == (Reason.STUCK, True)


def test_a_flag_alerts_each_time_that_it_is_raised():
    values, starts = np.zeros(12 * 288), [1000, 1600, 1900, 3000]
    for start, length in zip(starts, (12, 12, 12, 1), strict=True):
        values[start : start + length] = 1
    assert run(every(5 * MINUTE, len(values)), values).alerts == starts
