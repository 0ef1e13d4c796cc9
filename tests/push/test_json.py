import json
import math

import pytest

from offbeat.ingest.wire.json_samples import read_json
from offbeat.units import HOUR
from tests.push.wire import NOON, NOON_MS, NOON_NS, NOON_S, reasons

GOOD = {"metric": "load", "labels": {"host": "a"}, "time": "2026-01-05T12:00:00.000001Z", "value": 0.1}


def test_samples_come_back_exactly_and_a_retry_changes_nothing(client, service, stored):
    odd = {"metric": "'; --\n", "labels": {"port": 80, "tls": True, "none": None}, "time": NOON_S, "value": True}
    for _ in range(2):
        reply = client.post("/api/v1/samples", json=[GOOD, odd])
        assert (reply.status_code, reply.json()) == (200, {"accepted": 2, "rejected": 0})
        assert stored() == {"load host=a": [(NOON + 1, 0.1)], "'; --\n port=80 tls=true": [(NOON, 1)]}
    assert reasons(service) == []


@pytest.mark.real_clock
def test_one_sample_as_curl_sends_it_is_dated_now(client, service, stored):
    form = {"Content-Type": "application/x-www-form-urlencoded"}
    assert client.post("/api/v1/samples", content='{"metric": "m", "value": 2}', headers=form).status_code == 200
    [(time, value)] = stored()["m"]
    assert value == 2
    assert 0 <= service.sql("SELECT offbeat.micros(now())")[0][0] - time < HOUR


def test_a_bad_line_does_not_stop_the_other_lines(client, stored):
    body = f"{json.dumps(GOOD)}\r\n\n{{oops\n{json.dumps(GOOD | {'metric': 'next'})}\n"
    reply = client.post("/api/v1/samples", content=body, headers={"Content-Type": "application/x-ndjson"})
    assert reply.status_code == 400
    assert "line 3: not valid JSON" in reply.json()["error"]
    assert stored().keys() == {"load host=a", "next host=a"}


def test_each_unusable_sample_is_rejected_with_its_reason(client, service, stored):
    changes = {
        "labels are not an object": {"labels": ["a"]},
        "label 'a' is nested": {"labels": {"a": {"b": 1}}},
        "metric is missing": {"metric": None},
        "holds a NUL": {"metric": "a\0"},
        "unknown key 'timestamp'": {"timestamp": NOON_S},
        "time 'noon' is neither": {"time": "noon"},
        "time nan is neither": {"time": math.nan},
        "in the future": {"time": 10**40},
        "value 'high' is not a number": {"value": "high"},
        "value is missing": {"value": None},
        "value is not finite": {"value": math.nan},
    }
    reply = client.post("/api/v1/samples", content=json.dumps([*(GOOD | x for x in changes.values()), GOOD, 7]))
    assert (reply.status_code, reply.json()["accepted"], reply.json()["rejected"]) == (400, 1, 12)
    assert stored() == {"load host=a": [(NOON + 1, 0.1)]}
    assert [part for part in changes if not any(part in reason for reason in reasons(service))] == []


def test_a_body_that_is_no_array_of_samples_is_refused_whole(client):
    for body in (b"", b"[{", b"7", b"\xff", b"[" * 100_000):
        reply = client.post("/api/v1/samples", content=body)
        assert (reply.status_code, reply.json()["accepted"]) == (400, 0)


@pytest.mark.parametrize(
    "time",
    [
        NOON_S,
        float(NOON_S),
        NOON_MS,
        NOON,
        NOON_NS,
        str(NOON_MS),
        f"{NOON_S}.0",
        "2026-01-05T14:00:00+02:00",
        "2026-01-05 13:00",
    ],
)
def test_times_in_every_usual_form(time):
    body = json.dumps([GOOD | {"time": time}]).encode()
    assert read_json(body, "Europe/Berlin", 0).batch.times.tolist() == [NOON]
