"""Past each limit of docs/limits.md comes a clear refusal."""

import gzip
import pickle
import resource
import socket
from urllib.parse import urlsplit

import httpx
import pytest

from offbeat.errors import OffbeatError
from offbeat.ingest.wire import counters
from offbeat.ingest.wire import otlp as otlp_format
from offbeat.ingest.wire.decoded import MOST_BODY_BYTES, MOST_FAULTS_KEPT
from offbeat.ingest.wire.influx import LineProtocolReader
from offbeat.ingest.wire.prometheus import RemoteWriteReader
from offbeat.selectors import parse_selector
from offbeat.web.sizes import MOST_HEAD_BYTES, MOST_PLAIN_BODY_BYTES
from tests.pages.scenes import add_incident, add_series, linked
from tests.push.wire import NOON_NS, series, sized, snappy, varint
from tests.support.service import running


@pytest.mark.parametrize(
    ("selector", "cause"),
    [
        ("m" * 40_000, "at most 32,768 characters"),
        (" " * 30_000 + "}", "is not a selector"),
        ("{" + 'a="",' * 300 + "}", "at most 256 matchers"),
        ("{" + 'a=~".{900}",' * 20 + "}", "at most 10,000 steps"),
        ('{a=~"((a{100}){100}){100}"}', "bad regular expression"),
        ('{a=~"' + "(" * 9000 + '"}', "bad regular expression"),
        (r'{a="\u0000"}', "NUL"),
        (r'{a=~"\ud800"}', "not Unicode"),
    ],
    ids=range(8),
)
def test_a_selector_that_costs_too_much_or_can_name_nothing_is_refused(selector, cause):
    with pytest.raises(OffbeatError, match=cause) as refusal:
        parse_selector(selector)
    assert len(str(refusal.value)) < 600


def test_a_pattern_that_would_backtrack_for_ages_is_answered(service, api):
    add_incident(service, add_series(service, "m", {"a": "a" * 3000 + "!"}), "detector", "drop", "m dropped")
    for operator, found in (("=~", []), ("!~", [1])):
        selector = f'{{a{operator}"(a+)+"}}'
        assert [row["id"] for row in api.get("/api/v1/incidents", params={"match": selector}).json()] == found
        assert linked(api.get("/series", params={"q": selector}), "series") == found


def test_the_routes_that_take_no_samples_take_only_small_and_shallow_bodies(api):
    for path in ("/api/v1/silences", "/api/v1/incidents/1/ack", "/silences", "/incidents/1"):
        reply = api.post(path, content=iter([bytes(MOST_PLAIN_BODY_BYTES + 1)]))
        assert (reply.status_code, reply.json()) == (413, {"error": "this route takes at most 256 KiB"})
    deep = api.post("/api/v1/silences", content="[" * 100_000, headers={"Content-Type": "application/json"})
    assert deep.status_code in (400, 422)
    assert "at most 100 years" in api.get("/api/v1/incidents", params={"since": "9" * 400 + "s"}).text


def test_labels_nested_as_deep_as_sql_takes_them_stop_nothing(service, api, receiver):
    service.configure("[[rule]]\nmatch = '{a=~\".+\"}'\nmax = 1")
    labels = '{"a": ' + "[" * 2000 + "]" * 2000 + "}"
    service.sql("INSERT INTO offbeat.inbox (metric, labels, value) VALUES ('deep', %s, 2)", labels)
    service.work()
    assert receiver.statuses == ["firing"]
    for path in ("/", "/series", "/series/1", "/incidents/1", "/api/v1/incidents"):
        assert api.get(path).status_code == 200


def test_endless_reasons_for_rejection_make_few_metrics(api):
    api.post("/api/v1/samples", json=[{"metric": "m"}] * 500)
    lines = [line for line in api.get("/metrics").text.splitlines() if line.startswith("offbeat_rejected_samples")]
    assert (len(lines), sum(float(line.split()[-1]) for line in lines)) == (21, 500)


def otlp(points, resource=b""):
    return sized(1, sized(1, resource) + sized(2, sized(2, sized(1, "m") + sized(9, points))))


def test_of_many_unreadable_samples_all_are_counted_and_the_first_are_kept():
    faults = LineProtocolReader().read(b"?\n" * 3000, "ns", 0).faults
    assert (faults.count, len(faults.first)) == (3000, MOST_FAULTS_KEPT)


def test_readers_forget_names_when_they_hold_too_many(monkeypatch):
    monkeypatch.setattr(counters, "_MOST_BYTES", 10_000)
    monkeypatch.setattr(otlp_format, "_MOST_COUNTER_BYTES", 10_000)
    influx, prometheus, telemetry = LineProtocolReader(), RemoteWriteReader(), otlp_format.OtlpReader()
    for number in range(20):
        name = f"first-{number}-{'x' * 3000}_total"
        summary = sized(1, name) + sized(11, sized(1, b"\x19" + NOON_NS.to_bytes(8, "little")))
        for decoded in (
            influx.read(f"{name} value=1".encode(), "ns", 0),
            prometheus.read(series(name, (1, 1))),
            telemetry.read_protobuf(sized(1, sized(2, sized(2, summary)))),
        ):
            assert decoded.batch.counters
    assert b"first-0-" not in pickle.dumps([influx, prometheus, telemetry])


def oversized_requests():
    """Each would take gigabytes or many minutes, were it read to its end."""
    gzipped, protobuf = {"Content-Encoding": "gzip"}, {"Content-Type": "application/x-protobuf"}
    yield "/write", gzip.compress(bytes(2**24)) * 256, gzipped, 413
    yield "/api/v1/write", varint(2**32 - 1) + bytes(9), protobuf, 413
    yield "/api/v1/write", snappy(sized(3, b"") * (MOST_BODY_BYTES // 2)), protobuf, 413
    yield "/api/v1/samples", b"[" + b"{}," * 10_000_000 + b"{}]", {}, 413
    yield "/api/v1/samples", b"[" * 1_000_000, {}, 400
    yield "/write", b"m" + b",a=" * 2700 + b" " + b"f=1," * 900_000 + b"f=1", {}, 413
    yield "/v1/metrics", otlp(sized(1, b"") * (MOST_BODY_BYTES // 2 - 100)), protobuf, 413
    long_labels = b"".join(sized(1, sized(1, f"{n:200}") + sized(2, sized(1, "x" * 200))) for n in range(128))
    yield "/v1/metrics", otlp(sized(1, b"\x19" + NOON_NS.to_bytes(8, "little")) * 900_000, long_labels), protobuf, 413
    yield "/api/v1/silences", (bytes(2**20) for _ in range(100)), {}, 413


@pytest.mark.heavy
def test_a_server_with_a_cap_on_its_memory_refuses_what_is_too_large_and_goes_on(service):
    with running("serve", **service.variables) as (server, address), httpx.Client(timeout=200) as client:
        resource.prlimit(server.pid, resource.RLIMIT_DATA, (2**30, 2**30))
        for path, body, headers, status in oversized_requests():
            reply = client.post(address + path, content=body, headers=headers)
            assert (reply.status_code, b"at most" in reply.content) == (status, status == 413), reply.content

        with socket.create_connection(("127.0.0.1", urlsplit(address).port), timeout=200) as connection:
            connection.sendall(b"GET / HTTP/1.1\r\nEndless: ".ljust(MOST_HEAD_BYTES + 1, b"x"))
            assert b"at most 128 KiB before the body" in connection.makefile("rb").read()

        samples = [{"metric": "m", "labels": {"n": str(n)}, "time": NOON_NS, "value": 1} for n in range(10_000)]
        assert client.post(f"{address}/api/v1/samples", json=samples).json() == {"accepted": 10_000, "rejected": 0}
