"""Situations in which other tools have told too much or too little. Hourly series, with six quiet weeks behind them."""

import numpy as np
import pytest

from offbeat.units import DAY, HOUR
from tests.alerts.desk import titles
from tests.support.series import END


@pytest.fixture
def feed(service):
    """Sends the next hours of a series at some level, with noise, and scores them."""
    noise, times = np.random.default_rng(0), iter(range(END - 80 * DAY, END, HOUR))

    def send(level, hours, skip=0):
        chosen = [next(times) for _ in range(skip + hours)][skip:]
        service.insert("m", chosen, level + noise.normal(0, 3, hours), live=True)
        service.score()

    return send


def test_a_lasting_step_is_one_incident_that_ends_as_a_new_level(service, receiver, feed):
    feed(120, 42 * 24)
    feed(180, 30 * 24)
    service.deliver()
    assert receiver.statuses == ["firing", "resolved"]
    assert "settled at a new level" in titles(receiver)[1]
    feed(260, 1)
    service.deliver()
    assert receiver.statuses[2:] == ["firing"]


def test_a_rule_for_rises_tells_of_no_drop(service, receiver, feed):
    service.configure("[[rule]]\ndirection = 'up'")
    feed(90, 42 * 24)
    feed(5, 1)
    feed(400, 1)
    service.deliver()
    [[alert]] = (body["alerts"] for body in receiver.accepted)
    assert float(alert["annotations"]["value"]) == pytest.approx(400, abs=15)


def test_two_hours_without_data_neither_end_an_incident_nor_open_another(service, receiver, feed):
    feed(90, 42 * 24)
    for skip in (0, 2):
        feed(400, 1, skip)
        service.deliver()
    assert (receiver.statuses, [row.ended_at for row in service.incidents("m")]) == (["firing"], [None])


def test_a_recovery_that_was_stored_but_not_sent_is_sent_after_a_restart_under_one_id(service, receiver, feed):
    feed(90, 42 * 24)
    feed(400, 1)
    service.deliver()
    feed(90, 48)
    for receiver.status in (503, 200):
        service.crash()
        service.work()
    assert receiver.statuses == ["firing", "resolved"]
    _, failed, taken = (headers["Idempotency-Key"] for headers, _ in receiver.attempts)
    assert failed == taken
