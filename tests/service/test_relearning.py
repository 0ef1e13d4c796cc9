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


def test_an_open_incident_keeps_its_id_under_a_rule_that_dates_it_later(service, receiver):
    values = VALUES + 300 * (np.arange(len(VALUES)) >= len(VALUES) - 6)
    for part in (slice(-8), slice(-8, -1)):
        service.insert("load", TIMES[part], values[part], live=True)
        service.work()
    service.configure("[[rule]]\nfor = '20m'")
    service.insert("load", TIMES[-1], values[-1], live=True)
    service.worker.tick()
    service.work()
    assert (receiver.statuses, len(service.sql("SELECT FROM offbeat.incident_records"))) == (["firing"], 1)


def test_events_are_counted_again_for_a_classic_detector_too(service):
    for step in ("6h", "12h"):
        service.configure(f"[[rule]]\naggregate = 'count'\nstep = '{step}'\ndetector = 'bollinger'")
        if step == "6h":
            service.load_history("load", TIMES, VALUES)
        service.score()
        assert len(service.points(f"load:count_{step}")) > 10
