"""What each rule setting does, and the reason that each kind of fault is given."""

import numpy as np
import pytest

from offbeat.detect import learn
from offbeat.detect.records import Ending, Reason, Status
from offbeat.units import FAR_PAST, MINUTE
from tests.detect.scenes import daily_wave, every, noise, run

COUNT, FAULT = 16 * 288, 13 * 288
TIMES = every(5 * MINUTE, COUNT)


def steady(seed=0):
    return 100 + noise(1, COUNT, seed)


def with_fault(change, length=1):
    values = steady()
    values[FAULT : FAULT + length] += change
    return values


@pytest.mark.parametrize(
    ("values", "reason"),
    [
        (with_fault(30), Reason.SPIKE),
        (with_fault(-30), Reason.DROP),
        (with_fault(3, 100), Reason.LEVEL_SHIFT),
        (with_fault(np.linspace(0, 10, 576), 576), Reason.DRIFT),
        (with_fault(np.resize([3.0, -3.0], 100), 100), Reason.NOISIER),
        (np.where(np.arange(COUNT) < FAULT, steady(), 100.0), Reason.STUCK),
    ],
    ids=lambda case: case.words if isinstance(case, Reason) else "",
)
def test_a_fault_is_given_its_reason(values, reason):
    outcome = run(TIMES, values)
    assert outcome.reasons[:1] == [reason]
    assert outcome.alerts[0] >= FAULT


def test_the_svm_catches_what_no_other_view_does(monkeypatch):
    """The noise dies away, as when a probe has come loose: no value is odd, and none repeats."""
    values = 100 + noise(1, COUNT) * np.where(np.arange(COUNT) < FAULT, 1, 0.1)
    outcome = run(TIMES, values)
    assert outcome.reasons == [Reason.UNUSUAL_PATTERN]
    assert FAULT < outcome.alerts[0] < FAULT + 72
    monkeypatch.setattr(learn, "fit_boundary", lambda *_: None)
    assert run(TIMES, values).alerts == []


@pytest.mark.parametrize("seed", range(3))
def test_seven_deviations_leave_the_band_of_clean_noise(seed):
    values = steady(seed)
    values[-1] = 107
    outcome = run(TIMES, values)
    assert outcome.alerts == [COUNT - 1]
    assert 104 < outcome.results["upper"][-1] < 107


@pytest.mark.parametrize("transform", [np.negative, lambda v: v * 1e-60, lambda v: v * 1e60, lambda v: v + 1e9])
def test_unit_offset_and_sign_do_not_matter(transform):
    values = with_fault(40, 5) + daily_wave(TIMES)
    assert [row for row in run(TIMES, transform(values)).alerts if row > 1000] == [FAULT]


def test_whatever_lies_outside_the_band_is_an_anomaly():
    values = daily_wave(TIMES) + np.random.default_rng(0).standard_cauchy(COUNT)
    results = run(TIMES, values + 1e6).results
    outside = (values + 1e6 < results["lower"]) | (values + 1e6 > results["upper"])
    assert outside.sum() > 5
    assert results["reason"][outside].all()


@pytest.mark.parametrize(("direction", "alerts"), [("up", [FAULT]), ("down", [FAULT + 200])])
def test_direction(direction, alerts):
    values = with_fault(30, 12)
    values[FAULT + 200 : FAULT + 212] -= 30
    assert run(TIMES, values, direction=direction).alerts == alerts


def test_each_sensitivity_flags_smaller_spikes_than_the_one_below():
    def smallest_flagged(sensitivity):
        cut = slice(FAULT - 1500, FAULT + 1)
        sizes = np.arange(3, 30, 0.5)
        outcomes = ((size, run(TIMES[cut], with_fault(size)[cut], sensitivity=sensitivity)) for size in sizes)
        return next(size for size, outcome in outcomes if outcome.results["alert"][-1])

    assert smallest_flagged("high") < smallest_flagged("normal") < smallest_flagged("low")


@pytest.mark.parametrize(("least", "alerts"), [(40, []), ("40%", []), (20, [FAULT]), ("20%", [FAULT])])
def test_min_change_hides_smaller_departures_and_widens_the_band(least, alerts):
    outcome = run(TIMES, with_fault(30), min_change=least)
    assert outcome.alerts == alerts
    assert (outcome.results["upper"][FAULT] > 135) == (not alerts)


@pytest.mark.parametrize(("samples", "alerts"), [(3, []), (8, [FAULT + 3])])
def test_for_waits_until_an_anomaly_has_lasted(samples, alerts):
    outcome = run(TIMES, with_fault(30, samples), **{"for": "15m"})
    assert outcome.alerts == alerts
    assert outcome.anomalies[0] == FAULT


def test_fixed_bounds_hold_from_the_first_sample_and_never_become_normal():
    values = with_fault(30, COUNT - FAULT)
    values[0] = 94
    outcome = run(TIMES, values, min=95, max=120)
    assert (outcome.alerts, outcome.reasons) == ([0, FAULT], [Reason.BELOW_MIN, Reason.ABOVE_MAX])
    assert outcome.incidents["ending"].tolist() == [Ending.RECOVERED]
    assert outcome.results["score"][-1] > 1


def test_an_unwatched_series_is_neither_scored_nor_fitted():
    outcome = run(TIMES, with_fault(30), watch=False, max=120)
    assert (outcome.alerts, outcome.fits, outcome.model["status"]) == ([], [], Status.UNWATCHED)
    assert np.isnan(outcome.results["score"]).all()
    assert outcome.model["fit_through"] == FAR_PAST
