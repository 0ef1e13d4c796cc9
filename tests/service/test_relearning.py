"""A change that touches a whole fleet: each series keeps watch with its old model until its turn to relearn."""

import numpy as np
import pytest

from offbeat.rules import Rule
from offbeat.units import HOUR
from offbeat.worker import policies, worker
from tests.support.series import END, STEP, daily

METRICS = ("first", "second", "third")
TIMES, VALUES = daily(6, end=END + 3 * STEP)
SPIKED = np.append(VALUES[:-1], 900)


@pytest.fixture
def fleet(service, monkeypatch):
    monkeypatch.setattr(worker, "_CATCH_UPS_A_ROUND", 1)
    for metric in METRICS:
        service.insert(metric, TIMES[:-3], VALUES[:-3], live=True)
        service.work()
    return service


def tick_with_a_spike(service):
    service.worker.catch_up()
    service.insert("third", TIMES[-3:], SPIKED[-3:], live=True)
    service.worker.tick()
    service.deliver()


def new_detector(service, monkeypatch):
    service.stop()
    monkeypatch.setattr(policies, "RESULTS_VERSION", -1)
    monkeypatch.setattr(policies, "basis_of", policies.basis_of.__wrapped__)
    for module in ("catch_up", "restore", "snapshots"):
        monkeypatch.setattr(f"offbeat.worker.{module}.basis_of", policies.basis_of)


@pytest.mark.parametrize(
    ("toml", "rule"),
    [
        ("[[rule]]\nsensitivity = 'low'", Rule(sensitivity="low")),
        ("timezone = 'Asia/Tokyo'", Rule(timezone="Asia/Tokyo")),
    ],
)
def test_a_series_alerts_while_it_waits_to_relearn(fleet, receiver, command, toml, rule):
    fleet.configure(toml)
    tick_with_a_spike(fleet)
    assert "1 series catching up, 2 to relearn" in command("status")[1]
    assert fleet.points("third").anomaly.tolist()[-3:] == [False, False, True]
    assert receiver.statuses == ["firing"]

    fleet.work()
    fleet.assert_equals_backtest("third", TIMES, SPIKED, rule)
    fleet.assert_equals_backtest("second", TIMES[:-3], VALUES[:-3], rule)
    assert receiver.statuses == ["firing"]
    assert "to relearn" not in command("status")[1]


def test_so_it_does_after_an_upgrade(fleet, receiver, monkeypatch):
    new_detector(fleet, monkeypatch)
    tick_with_a_spike(fleet)
    assert receiver.statuses == ["firing"]
    assert len(fleet.sql("SELECT FROM offbeat.relearnings")) == 2


def test_the_new_rule_holds_at_once(fleet, receiver):
    fleet.configure("[[rule]]\ndirection = 'down'")
    tick_with_a_spike(fleet)
    assert (fleet.points("third").value.iloc[-1], receiver.statuses) == (900, [])


def test_a_rule_that_is_taken_back_at_once_leaves_no_trace(fleet):
    fleet.configure("[[rule]]\ndirection = 'down'")
    fleet.insert("third", TIMES[-3:], SPIKED[-3:], live=True)
    fleet.worker.tick()
    fleet.configure("")
    fleet.work()
    fleet.assert_equals_backtest("third", TIMES, SPIKED)


def test_a_model_of_another_kind_is_not_used(service):
    service.configure("[[rule]]\nwatch = false")
    service.insert("load", TIMES[:-1], VALUES[:-1], live=True)
    service.work()
    service.configure("")
    service.insert("load", TIMES[-1] + HOUR, 900, live=True)
    assert service.worker.tick().held_back
