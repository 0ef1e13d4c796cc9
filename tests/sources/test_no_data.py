"""Silence behind a source: a sensor's is news, and the source's own is not its series'."""

import numpy as np
import pytest

from offbeat.detect.arrival_rhythm import RHYTHM
from offbeat.units import HOUR, MINUTE, to_datetime
from offbeat.worker import signals
from offbeat.worker.schedule import run_through
from tests.sources.shop import THIS_HOUR

# Buckets are read as soon as they close, so that scenes play the same at any minute of the hour.
THERMOMETERS = {"metric": "heat", "value": "avg(amount)", "by": "country", "total": False, "delay": "0s"}


def record(shop, room, until_hours_ago):
    shop.add(THIS_HOUR - HOUR * np.arange(until_hours_ago + 1, 60), country=room, amount=21.0)


def last_heard(service, moment):
    """Arrivals are stamped by the database's clock, which a test can't turn back."""
    ids = np.array([row.id for row in service.sql("SELECT id FROM offbeat.series")])
    rhythms = np.zeros(len(ids), RHYTHM)
    rhythms["last_arrival"], rhythms["last_time"] = moment, moment - HOUR
    service.worker.rhythms.adopt(ids, rhythms)


def missed(service):
    run_through(signals.jobs(service.worker))
    service.deliver()
    return [
        row.summary.split()[0] for row in service.sql("SELECT summary FROM offbeat.incidents WHERE kind = 'no data'")
    ]


def test_three_empty_hours_of_a_temperature_are_one_alert_and_no_zeros(shop, pulling, service, receiver):
    for room, until_hours_ago in (("hall", 0), ("cellar", 3), ("given up", 20)):
        record(shop, room, until_hours_ago)
    pulling.configure(shop.source(**THERMOMETERS))
    for minute in (0, 1):
        pulling.poll(THIS_HOUR + minute * MINUTE)
        assert missed(service) == ['heat{country="cellar"}']
    assert receiver.statuses == ["firing"]
    assert set(service.points("heat").value) == {21}


@pytest.mark.parametrize("rules", ["", "[[rule]]\nmatch = 'heat'\nwithout = ['country']\nstep = '1h'\n"])
def test_a_source_that_comes_back_brings_no_alerts_for_its_series(shop, pulling, service, rules):
    record(shop, "hall", 0)
    pulling.configure(shop.source(**THERMOMETERS), before=f"[[rule]]\nno_data = '3h'\n{rules}")
    pulling.poll(THIS_HOUR - 5 * HOUR)
    last_heard(service, THIS_HOUR - 5 * HOUR)
    assert missed(service) == []  # Nobody has asked the source since.

    shop.sql("ALTER TABLE orders RENAME TO away")
    pulling.poll(THIS_HOUR - HOUR)
    assert missed(service) == []

    shop.sql("ALTER TABLE away RENAME TO orders")
    pulling.poll(THIS_HOUR, work=False)
    for step in (lambda: None, service.worker.tick, service.score):
        step()
        service.worker.rhythms.watch["look_again_at"] = 0
        assert missed(service) == []


def test_a_load_that_always_lags_does_not_hide_a_sensor_that_stops(shop, pulling, service):
    record(shop, "hall", 0)
    record(shop, "cellar", 4)
    ready = f"SELECT '{to_datetime(THIS_HOUR - HOUR)}'::timestamptz"
    pulling.configure(shop.source(**THERMOMETERS, ready=ready, late_after="3h"))
    pulling.poll(THIS_HOUR)
    assert pulling.state("heat").is_waiting
    assert missed(service) == ['heat{country="cellar"}']
