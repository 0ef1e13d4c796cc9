"""Silence is a signal, for a series that had a rhythm."""

import numpy as np
import pytest

from offbeat.detect.arrival_rhythm import RHYTHM, longest_waits, note_arrivals
from offbeat.units import DAY, FAR_FUTURE, HOUR, MINUTE, SECOND, to_datetime, to_micros
from offbeat.worker.signals.no_data import SilenceWatch

START = 1_800_000_000 * SECOND


def wait_after(arrivals):
    rhythms = np.zeros(1, RHYTHM)
    for place in range(len(arrivals)):
        one = np.array([START + int(arrivals[place])])
        note_arrivals(rhythms, np.zeros(1, int), one, one)
    return longest_waits(rhythms)[0]


def test_the_wait_follows_the_rhythm():
    assert wait_after(np.arange(30) * HOUR) == pytest.approx(3 * HOUR)
    assert wait_after(np.arange(30) * SECOND) == MINUTE
    assert wait_after(np.arange(4) * HOUR) == FAR_FUTURE


def test_a_link_that_delivers_in_batches_is_waited_for():
    bursts = (np.arange(12)[:, None] * 6 * HOUR + np.arange(20) * SECOND).ravel()
    assert wait_after(bursts) == pytest.approx(18 * HOUR, rel=0.01)


def test_random_events_are_missed_only_if_they_are_dense():
    gaps = np.random.default_rng(0).exponential(1, 300).cumsum()
    assert wait_after(gaps * HOUR) == FAR_FUTURE
    assert 2 * MINUTE < wait_after(gaps * 10 * SECOND) < 15 * MINUTE


def test_one_outage_does_not_lengthen_the_wait_but_every_night_does():
    day = np.arange(50) * 10 * MINUTE
    assert wait_after(np.concatenate([day, DAY + day])) == pytest.approx(30 * MINUTE)
    assert wait_after(np.concatenate([day, DAY + day, 2 * DAY + day])) > 16 * HOUR


def stream(service, metric, silent_for, step=HOUR):
    now = to_micros(service.sql("SELECT now()")[0].now)
    times = now - silent_for - step * np.arange(20)[::-1]
    service.insert(metric, times, np.full(len(times), 21.0), live=True)
    return now


def check(service):
    service.score()
    SilenceWatch(service.worker).check()
    service.deliver()
    return {row.metric for row in service.sql("SELECT metric FROM offbeat.series s, offbeat.incidents i"
                                              " WHERE i.series_id = s.id AND i.ended_at IS NULL")}  # fmt: skip


def test_a_series_that_stops_is_told_once_across_a_crash_and_resolves_with_its_next_sample(service, receiver):
    now = stream(service, "stopped", 4 * HOUR)
    stream(service, "on time", HOUR)
    service.load_history("imported", now - DAY - HOUR * np.arange(50)[::-1], np.ones(50))
    assert check(service) == {"stopped"}
    service.crash()
    assert check(service) == {"stopped"}
    assert receiver.statuses == ["firing"]
    assert "stopped has sent no data since" in service.incidents("stopped")[0].summary
    assert len(service.points("stopped")) == 20

    service.insert("stopped", now, 21.0)
    assert check(service) == set()
    assert service.sql("SELECT status FROM offbeat.outbox ORDER BY id") == [("firing",), ("resolved",)]


def test_rules_set_the_wait_or_turn_it_off(service):
    service.configure("[[rule]]\nno_data = '12h'\n[[rule]]\nmatch = 'off'\nno_data = false")
    stream(service, "within", 11 * HOUR)
    stream(service, "off", 2 * DAY)
    stream(service, "slow", 13 * HOUR, step=DAY)
    assert check(service) == {"slow"}


def test_turning_it_off_ends_the_incident(service, receiver):
    stream(service, "sold off", 4 * HOUR)
    assert check(service) == {"sold off"}
    service.configure("[[rule]]\nno_data = false")
    assert check(service) == set()
    assert (service.incidents("sold off")[0].ending, receiver.statuses) == ("rule changed", ["firing", "resolved"])


def test_an_ended_series_and_one_behind_a_dead_source_stay_quiet(service):
    now = stream(service, "ended", 4 * HOUR)
    stream(service, "pulled", 4 * HOUR)
    service.score()
    service.sql("UPDATE offbeat.series SET ended_at = %s WHERE metric = 'ended'", to_datetime(now))
    service.sql("INSERT INTO offbeat.sources (name, error, created_at) VALUES ('shop', 'down', now())")
    service.sql(
        "INSERT INTO offbeat.source_series (source, series_id, first_time, definition)"
        " SELECT 'shop', id, now(), 0 FROM offbeat.series WHERE metric = 'pulled'"
    )
    assert check(service) == set()


def test_after_an_outage_of_offbeat_senders_get_time_to_deliver(service):
    stream(service, "held up", 4 * HOUR)
    service.score()
    service.worker.kind = "resident"
    SilenceWatch(service.worker).check()
    assert service.incidents("held up") == []
