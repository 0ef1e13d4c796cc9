"""What late data and verdicts do to incidents, and to what is told of them."""

import numpy as np
import pytest

from offbeat.errors import OffbeatError
from offbeat.store.database import transaction
from offbeat.store.feedback import give_verdict
from offbeat.units import MINUTE, to_datetime
from tests.support.series import END, daily


def told(service):
    return [row.status for row in service.sql("SELECT status FROM offbeat.outbox ORDER BY id")]


def test_an_incident_that_a_late_sample_completes_is_told(service):
    service.configure("[[rule]]\nmax = 5\nfor = '2m'")
    for minute in (0, 2, 3, 1):
        service.insert("m", END + minute * MINUTE, 9 if minute else 1, live=True)
        service.score()
    assert told(service) == ["firing"]


def test_an_outage_that_history_splits_is_not_called_over(service):
    service.configure("[[rule]]\nmax = 5")
    times, values = END + np.arange(200) * MINUTE, np.ones(200)
    values[0] = values[-2:] = 9
    service.insert("m", times[[0, -2, -1]], values[[0, -2, -1]], live=True)
    service.score()
    [before] = service.incidents("m")
    service.load_history("m", times[1:-2], values[1:-2])
    service.score()
    _, ongoing = service.incidents("m")
    assert (ongoing.id, ongoing.ended_at, told(service)) == (before.id, None, ["firing"])


def test_what_was_called_normal_stays_quiet_while_larger_ones_alert(service):
    times, values = daily(14)
    spikes = len(times) - np.array([430, 290, 150, 5])
    values[spikes] += [60, 50, 600, 100]
    sent = 0

    def stream_past(spike):
        nonlocal sent
        service.insert("m", times[sent : spike + 1], values[sent : spike + 1], live=True)
        service.score()
        sent = spike + 1
        [incident] = [row for row in service.incidents("m") if row.started_at == to_datetime(times[spike])]
        return incident

    def judge(incident, verdict):
        with transaction(service.engine) as tx:
            give_verdict(tx, incident.id, verdict)

    first = stream_past(spikes[0])
    judge(first, "normal")
    assert told(service)[-2:] == ["firing", "resolved"]
    service.crash()
    similar, larger = stream_past(spikes[1]), stream_past(spikes[2])
    assert (similar.notified, similar.ending, larger.notified) == (False, "called normal", True)
    judge(larger, "normal")
    judge(larger, None)
    judge(first, None)
    assert stream_past(spikes[3]).notified
    with pytest.raises(OffbeatError, match="a verdict is one of"):
        judge(first, "odd")
