"""Listing, acknowledging, resolving and silencing, by command and over HTTP."""

import json
from datetime import datetime

import numpy as np
import pytest

from offbeat.alerts.silences import Silence
from offbeat.units import FAR_FUTURE, HOUR, MINUTE, to_micros
from tests.support.series import END, STEP, daily


@pytest.fixture
def incidents(service):
    service.configure("[[rule]]\nmax = 5")
    for metric, host in (("load", "a"), ("load", "b"), ("heat", "a\x9b2J")):
        service.insert(metric, END, 9, {"host": host}, live=True)
        service.score()


def test_incidents_are_listed_acknowledged_and_resolved_by_command(incidents, command):
    assert command("ack", "load", "--by", "night shift") == (0, "acknowledged 2 incidents\n")
    assert command("resolve", 1) == (0, "resolved 1 incident\n")
    assert command("resolve", 1) == (0, "resolved 0 incidents; 1 had already ended\n")

    _, heat, acked, resolved = command("incidents")[1].splitlines()
    assert heat.split()[:3] == ["3", "open", 'heat{host="a\\u009b2J"}']
    assert acked.startswith('2   acked by night shift  load{host="b"} rose above its maximum, to 9')
    assert resolved.startswith("1   resolved by hand")
    assert [row["id"] for row in json.loads(command("incidents", "load", "--open", "--json")[1])] == [2]
    top = [line.split() for line in command("incidents", "--top", "--limit", 1)[1].splitlines()]
    assert (top[1], top[2][:3]) == (["load", "2", "1", "2"], ["there", "are", "more;"])


def test_a_counters_name_stands_for_its_rate(service, receiver, command):
    service.configure("[[rule]]\nmatch = 'hits_total'\ncounter = true\nmax = 5\ntimezone = 'Asia/Tokyo'")
    for host in "ab":
        service.insert("hits_total", [END, END + MINUTE], [0, 6000], {"host": host}, live=True)
    service.work()
    assert "JST" in receiver.accepted[0]["commonAnnotations"]["summary"].splitlines()[0]
    assert command("ack", "hits_total") == (0, "acknowledged 2 incidents\n")
    assert "it matches 4 series" in command("silence", "hits_total", "--for", "1h")[1]


def test_an_incident_resolved_by_hand_says_so_and_stays_resolved(incidents, service, receiver, command):
    service.deliver()
    command("resolve", "load", "heat")
    service.insert("load", END + MINUTE, 9, {"host": "a"}, live=True)
    service.work()
    assert receiver.statuses[-1] == "resolved"
    assert "by hand" in receiver.accepted[-1]["alerts"][0]["annotations"]["summary"]
    assert command("incidents", "--open") == (0, "no open incidents\n")


@pytest.mark.parametrize("since", [[0, 100], [100, 900], [100, 120]], ids=["back", "far worse", "over its max"])
def test_an_incident_resolved_by_hand_opens_again_on_news(service, receiver, command, since):
    times, values = daily(6)
    service.insert("load", times, values, live=True)
    usual = values[-1]
    service.configure(f"[[rule]]\nmax = {usual + 110 if since[-1] == 120 else 1e9}")
    service.insert("load", END, usual + 100, live=True)
    service.work()
    command("resolve", "load")
    service.deliver()
    for step, change in enumerate(since, 1):
        service.insert("load", END + step * STEP, usual + change, live=True)
        service.work()
    assert receiver.statuses == ["firing", "resolved", "firing"]
    assert [row.ended_at for row in service.incidents("load")] == [None]


def test_trouble_that_returns_and_ends_between_two_runs_is_told_too(incidents, service, receiver, command):
    service.deliver()
    command("resolve", "load", "heat")
    service.deliver()
    receiver.accepted.clear()
    service.insert("load", END + MINUTE * np.arange(1, 41), [1, 9] + [1] * 38, {"host": "a"}, live=True)
    service.work()
    assert receiver.statuses[:1] == ["firing"]


def test_an_incident_that_goes_on_uses_up_no_ids(incidents, service):
    for metric in ("heat", "heat", "new"):
        service.insert(metric, END + len(service.points("heat")) * MINUTE, 9, {"host": "a\x9b2J"}, live=True)
        service.score()
    assert [row.id for row in service.incidents("new")] == [4]


def test_the_api_does_the_same(incidents, api):
    assert api.post("/api/v1/incidents/1/ack").json()["acked_at"]
    assert api.post("/api/v1/incidents/2/ack", json={"by": "ops", "comment": "known"}).json()["comment"] == "known"
    assert api.post("/api/v1/incidents/3/resolve").json()["ending"] == "resolved by hand"
    assert [row["id"] for row in api.get("/api/v1/incidents").json()] == [2, 1]
    assert [row["id"] for row in api.get("/api/v1/incidents", params={"match": "heat", "since": "1d"}).json()] == [3]
    assert api.get("/api/v1/incidents/top").json()[0] == {"metric": "load", "incidents": 2, "open": 2, "series": 2}

    made = api.post("/api/v1/silences", json={"match": "load", "every": "sat,sun"})
    assert (made.status_code, api.get("/api/v1/silences").json()) == (201, [made.json()])
    assert api.delete("/api/v1/silences/1").status_code == 204
    assert api.get("/api/v1/silences").json() == []

    assert api.post(f"/api/v1/incidents/{10**30}/ack").status_code == 404
    assert api.delete(f"/api/v1/silences/{10**30}").status_code == 404
    assert api.post("/api/v1/silences", json={"match": "a\0", "duration": "1h"}).status_code == 400
    assert api.post("/api/v1/silences", json={"match": "load", "for": "1h"}).status_code == 422


def test_silences_are_made_listed_and_ended_by_command(incidents, command):
    _, said = command("silence", "load", "--from", "2126-03-02 14:00", "--for", "2h", "--timezone", "Europe/Berlin")
    assert said == "silence 1: from 2126-03-02 14:00 CET until 2126-03-02 16:00 CET; it matches 2 series now\n"
    assert "2126-03-02 16:00 CET" in command("silence")[1]
    command("silence", "--end", 1)
    assert command("silence") == (0, "no silences\n")


def test_bad_input_names_its_cause(command):
    causes = {
        ("ack", "7"): "there is no incident 7",
        ("resolve", "load"): "no open incident matches",
        ("incidents", "--since", "week"): "expected a duration",
        ("incidents", "{a}"): "selector",
        ("silence", "load"): "needs a duration",
        ("silence", "--for", "1h"): "name the series",
        ("silence", "load", "--until", "noon"): "is not a time",
        ("silence", "load", "--until", "2001-01-01"): "must end after it starts",
        ("silence", "load", "--every", "day 25:00-26:00"): "is not a window",
        ("silence", "load", "--for", "1h", "--timezone", "Mars"): "expected a time zone",
    }
    for words, cause in causes.items():
        assert cause in command(*words)[0]


def test_a_recurring_window_keeps_to_the_local_clock_and_runs_past_midnight():
    def at(text):
        return to_micros(datetime.fromisoformat(text))

    silence = Silence(1, "{}", at("2026-03-01T00:00Z"), FAR_FUTURE, "sat 22:00-06:00", "Europe/Berlin", "", "")
    winter, change, summer = silence.spans(at("2026-03-20T00:00Z"), at("2026-04-06T00:00Z"))
    assert winter == (at("2026-03-21T22:00+01"), at("2026-03-22T06:00+01"))
    assert change[1] - change[0] == 7 * HOUR
    assert summer == (at("2026-04-04T22:00+02"), at("2026-04-05T06:00+02"))
    assert [silence.covers(time) for time in (summer[0] - 1, summer[0], summer[1] - 1, summer[1])] == [0, 1, 1, 0]
    assert not silence.covers(at("2026-02-28T23:00+01"))
