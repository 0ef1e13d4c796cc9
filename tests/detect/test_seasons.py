"""Each kind of season is found, and a fault that stays inside the series' range is then caught."""

from zoneinfo import ZoneInfo

import numpy as np
import pandas as pd
import pytest

from offbeat.detect.local_time import local_times
from offbeat.detect.seasons import MONTHLY, YEARLY, locate
from offbeat.units import DAY, HOUR, MINUTE, SECOND, WEEK, to_datetime
from tests.detect.scenes import daily_wave, every, noise, run


@pytest.mark.parametrize(
    ("step", "period", "count", "season"),
    [
        (5 * MINUTE, DAY, 4032, "daily"),
        (HOUR, WEEK, 1680, "weekly"),
        (DAY, WEEK, 280, "weekly"),
        (5 * MINUTE, 7 * HOUR, 4032, "every 7 h"),
        (MINUTE, 90 * MINUTE, 9000, "every 90 min"),
        (HOUR, 37 * HOUR, 1480, "every 37 h"),
        (DAY, 10 * DAY, 400, "every 10 days"),
        (WEEK, int(365.2425 * DAY), 312, "yearly"),
    ],
)
def test_a_trough_at_the_time_of_a_peak_is_caught(step, period, count, season):
    times = every(step, count)
    shape = 100 + 40 * np.sin(2 * np.pi * (times % period) / period)
    values = shape + noise(1.5, count)
    fault = count - period // step + int(np.argmax(shape[-(period // step) :]))
    values[fault] = 65
    outcome = run(times, values)
    assert outcome.fits[-1].description["season"].startswith(season)
    assert [row for row in outcome.alerts if row > count * 2 // 3] == [fault]


def test_monthly_values_have_a_yearly_season():
    months = pd.date_range("2015-01-01", periods=120, freq="MS", tz="UTC", unit="us")
    values = np.where(months.month == 12, 900, 300) + noise(10, 120)
    values[-1] = 300
    assert [row for row in run(months.asi8, values).alerts if row > 60] == [119]


@pytest.mark.parametrize(("step", "period"), [(SECOND, 60), (SECOND, 300), (10 * SECOND, 13), (MINUTE, 7)])
def test_a_fast_sawtooth_that_skips_a_tooth_is_caught(step, period):
    count = 2 * DAY // step if step > SECOND else 40_000
    values = 50 * (np.arange(count) % period) / period + noise(0.5, count)
    start = (count // period - 5) * period
    values[start : start + period] = noise(0.5, period, seed=1)
    kept = np.arange(count) != start - 10 * period  # A lost sample must not shift the beat.
    (alert,) = [row for row in run(every(step, count)[kept], values[kept]).alerts if row > count // 2]
    assert start <= alert < start + period


@pytest.mark.parametrize("like_a_weekend", [True, False])
def test_a_public_holiday_may_be_quiet_or_busy(like_a_weekend):
    times = every(HOUR, 17 * 7 * 24)
    days = pd.to_datetime(times, unit="us").normalize()
    memorial_day = days == "2026-05-25"
    off = (days.day_of_week >= 5) | (memorial_day & like_a_weekend)
    values = np.where(off, 0.3, 1) * daily_wave(times) + noise(1.5, len(times))
    assert not run(times, values, holidays="US").results["alert"][-14 * 24 :].any()
    assert run(times, values).results["alert"][memorial_day].any() == like_a_weekend


def test_the_stationarity_verdict_chooses_the_model():
    times = every(HOUR, 600)
    steady, walk = (run(times, values).fits[-1].description for values in (noise(1, 600), noise(1, 600).cumsum()))
    assert (steady["stationary"], steady["model"], steady["season"]) == (True, "steady level", "none")
    assert (walk["stationary"], walk["model"]) == (False, "moving level")


def test_months_and_years_agree_with_pandas_across_leap_days():
    days = pd.date_range("1896-01-01", "2104-12-31", unit="us")
    months, phases, _ = np.array([locate(MONTHLY, 0, time, time, False) for time in days.asi8.tolist()]).T
    assert (months == 12 * days.year + days.month - 1).all()
    assert ((np.rint(phases * 31) == 30) == days.is_month_end).all()
    assert [locate(YEARLY, 0, time, time, False)[0] for time in days.asi8.tolist()] == days.year.tolist()


@pytest.mark.parametrize("zone", ["Europe/Berlin", "Australia/Lord_Howe", "America/St_Johns"])
def test_local_time_agrees_with_zoneinfo(zone):
    times = every(30 * MINUTE, 366 * 48)
    offsets = [to_datetime(time).astimezone(ZoneInfo(zone)).utcoffset().total_seconds() for time in times]
    assert ((local_times(times, zone) - times) // SECOND).tolist() == offsets


@pytest.mark.parametrize("seed", range(4))
def test_daily_sales_that_rise_and_fall_with_the_year_are_quiet_before_it_has_repeated(seed):
    days = np.arange(600)
    values = (
        (1 + 0.3 * np.sin(2 * np.pi * days / 365)) * np.where(days % 7 < 5, 1000, 600) * (1 + noise(0.03, 600, seed))
    )
    assert [row for row in run(every(DAY, 600), values).alerts if row > 60] == []
