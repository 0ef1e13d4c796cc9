"""Who is told what, and when."""

import logging

import numpy as np
import pytest

from offbeat.units import DAY, HOUR, MINUTE, to_datetime
from tests.support.receiver import Receiver
from tests.support.series import END, daily

LABELS = {"host": "a"}


class Outage:
    """A series with ten quiet days behind it, whose next samples the test sends."""

    def __init__(self, service, end=END):
        self.service = service
        self.times, self.values = daily(12, end=end)
        self.next = len(self.times) - 200
        service.insert("load", self.times[: self.next], self.values[: self.next], LABELS, live=True)
        service.work()

    def send(self, count, raised_by=0, live=True):
        chosen = slice(self.next, self.next + count)
        self.service.insert("load", self.times[chosen], self.values[chosen] + raised_by, LABELS, live=live)
        self.next += count
        return chosen


@pytest.fixture
def outage(service, receiver):
    outage = Outage(service)
    receiver.accepted.clear()
    receiver.attempts.clear()
    return outage


def test_one_outage_is_one_incident_that_fires_and_resolves(service, receiver, outage):
    start = to_datetime(outage.times[outage.next])
    for _ in range(6):
        outage.send(1, raised_by=200)
        service.work()
    assert receiver.statuses == ["firing"]
    outage.send(150)
    service.work()

    assert receiver.statuses == ["firing", "resolved"]
    firing, resolved = (body["alerts"][0] for body in receiver.accepted)
    assert (
        firing["labels"]
        == resolved["labels"]
        == {"alertname": "Anomaly", "metric": "load", "severity": "warning", "host": "a"}
    )
    assert firing["fingerprint"] == resolved["fingerprint"]
    assert firing["startsAt"] == f"{start:%Y-%m-%dT%H:%M:%S}Z" < resolved["endsAt"]
    assert firing["endsAt"] == "0001-01-01T00:00:00Z"
    assert firing["annotations"]["summary"].startswith('load{host="a"} rose to ')
    [incident] = [row for row in service.incidents("load") if row.started_at >= start]
    assert (incident.kind, incident.ending) == ("spike", "recovered")


def test_an_alert_outlives_a_receiver_outage_and_a_crash(service, receiver, outage, caplog):
    receiver.status = 503
    outage.send(3, raised_by=200)
    service.work()
    outage.send(150)
    service.work()
    assert {body["status"] for _, body in receiver.attempts} == {"firing"}
    [failure] = service.sql("SELECT error, next_attempt_at > now() AS waits FROM offbeat.deliveries WHERE error > ''")
    assert failure == ("HTTP 503", True)

    service.crash()
    receiver.status = 200
    service.work()
    service.work()
    assert receiver.statuses == ["firing", "resolved"]
    assert len({headers["Idempotency-Key"] for headers, body in receiver.attempts if body["status"] == "firing"}) == 1
    assert "did not take" in caplog.text
    assert "s3cr3t" not in caplog.text


def test_a_gap_leaves_an_incident_open(service, receiver, outage):
    outage.send(2, raised_by=200)
    service.work()
    outage.next += 12
    outage.send(2, raised_by=200)
    service.work()
    assert receiver.statuses == ["firing"]


def test_a_replay_keeps_the_incident_and_sends_nothing_twice(service, receiver, outage):
    late = outage.next
    outage.next += 1
    outage.send(2, raised_by=200)
    service.work()
    before = service.incidents("load")[-1]
    service.insert("load", outage.times[late], outage.values[late] + 200, LABELS, live=True)
    service.work()
    after = service.incidents("load")[-1]
    assert (after.id, after.started_at) == (before.id, to_datetime(outage.times[late]))
    assert receiver.statuses == ["firing"]


def test_a_corrected_spike_is_withdrawn_and_resolves(service, receiver, outage):
    before = service.incidents("load")
    spike = outage.send(1, raised_by=200)
    service.work()
    service.insert("load", outage.times[spike], outage.values[spike], LABELS)
    service.work()
    assert service.incidents("load") == before
    assert receiver.statuses == ["firing", "resolved"]
    assert "withdrawn" in receiver.accepted[1]["commonAnnotations"]["summary"]


def test_what_waited_for_a_stopped_worker_is_told_and_called_over(service, receiver):
    outage = Outage(service, end=END - 30 * DAY)
    receiver.accepted.clear()
    outage.send(3, raised_by=200)
    outage.send(150)
    service.work()
    assert receiver.statuses == ["firing", "resolved"]
    assert "Already over" in receiver.accepted[0]["commonAnnotations"]["summary"]


@pytest.mark.parametrize(("rule", "told"), [("", []), ("[[rule]]\nnotify_within = '9d'", ["firing"])])
def test_a_sample_that_was_old_on_arrival_is_recorded_in_silence(service, receiver, rule, told):
    service.configure(rule)
    outage = Outage(service, end=END - 5 * DAY)
    receiver.accepted.clear()
    outage.send(2, raised_by=200, live=False)
    service.work()
    assert service.incidents("load")[-1].ended_at is None
    assert receiver.statuses == told


@pytest.mark.parametrize("way", ["insert", "load_history"])
def test_history_is_recorded_in_silence(service, receiver, way):
    times, values = daily(12)
    values[[-200, -1]] += 200
    getattr(service, way)("load", times, values)
    service.work()
    assert len(service.incidents("load")) >= 2
    assert receiver.attempts == []


def test_an_imported_outage_that_goes_on_live_is_told(service, receiver):
    times, values = daily(12)
    values[-2:] += 200
    service.load_history("load", times[:-1], values[:-1])
    service.work()
    service.sql("UPDATE offbeat.series SET created_at = %s", to_datetime(times[-2]))
    service.insert("load", times[-1], values[-1], live=True)
    service.work()
    assert receiver.statuses == ["firing"]


def test_channels_get_what_they_match_and_a_dead_one_holds_up_no_other(service, receiver):
    del service.variables["OFFBEAT_NOTIFY"]
    with Receiver() as dead, Receiver() as elsewhere:
        dead.status = 500
        routes = {dead.url: "load", receiver.url: '{host="a"}', elsewhere.url: '{host="b"}'}
        service.configure("".join(f"[[notify]]\nurl = '{url}'\nmatch = '{match}'\n" for url, match in routes.items()))
        Outage(service).send(1, raised_by=200)
        service.work()
    assert (receiver.statuses[-1], len(dead.attempts) > 0, elsewhere.attempts) == ("firing", True, [])


def test_with_no_channel_alerts_go_to_the_log(service, caplog):
    del service.variables["OFFBEAT_NOTIFY"]
    Outage(service).send(1, raised_by=200)
    with caplog.at_level(logging.WARNING):
        service.work()
    assert 'firing -> log: load{host="a"} rose to' in caplog.text


def test_awkward_labels_reach_the_webhook_whole(service, receiver):
    service.configure("[[rule]]\nmax = 5")
    service.insert("m", END, np.float64(9), {"metric": "x", "a.b": 'say "hi"\n', "7": 8}, live=True)
    service.work()
    assert receiver.accepted[0]["commonLabels"] == {
        "alertname": "Anomaly",
        "metric": "m",
        "severity": "warning",
        "exported_metric": "x",
        "a_b": 'say "hi"\n',
        "_7": "8",
    }


def test_a_silenced_or_muted_incident_does_not_count_as_notified(desk, service, receiver, command):
    desk.route(receiver.url, rules="match = 'muted'\nnotify = false")
    command("silence", "silenced", "--for", "1h")
    incidents = [desk.open(metric) for metric in ("silenced", "muted", "told")]
    desk.after(MINUTE)
    assert service.sql("SELECT id FROM offbeat.incidents WHERE notified") == [(incidents[2],)]
    desk.now += 2 * HOUR
    desk.go_on(incidents[0])
    desk.after()
    assert service.incidents("silenced")[0].notified
