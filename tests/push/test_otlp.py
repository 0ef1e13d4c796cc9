import json

import numpy as np
import pytest
from google.protobuf import json_format
from opentelemetry.proto.collector.metrics.v1 import metrics_service_pb2 as otlp

from offbeat.ingest.batch import STALE_BITS
from offbeat.ingest.wire.messages import Status
from offbeat.ingest.wire.otlp import OtlpReader
from tests.push.wire import NOON, NOON_NS, counters, reasons, sized

DELTA, CUMULATIVE = 1, 2
PROTOBUF = {"Content-Type": "application/x-protobuf"}


def attributes(**values):
    return [{"key": key, "value": x if isinstance(x, dict) else {"stringValue": x}} for key, x in values.items()]


def metric(name, kind, point, **data):
    return {"name": name, kind: {"dataPoints": [{"timeUnixNano": str(NOON_NS), **point}], **data}}


def request(*metrics, resource=(), scope=None):
    scoped = [{"scope": scope or {}, "metrics": metrics}]
    return {"resourceMetrics": [{"resource": {"attributes": resource}, "scopeMetrics": scoped}]}


def as_protobuf(document):
    return json_format.Parse(json.dumps(document), otlp.ExportMetricsServiceRequest(), True).SerializeToString()


def read(document, reader=None):
    return (reader or OtlpReader()).read_json(json.dumps(document).encode())


EVERY_KIND = request(
    metric("heat", "gauge", {"asDouble": 0.1, "exemplars": [{"traceId": "5b" * 16}], "newField": 1}),
    metric("jobs", "sum", {"asInt": "7"}, aggregationTemporality=CUMULATIVE, isMonotonic=True),
    metric("new_total", "sum", {"asInt": 0}, aggregationTemporality=DELTA, isMonotonic=True),
    metric("queue", "sum", {"asInt": -3}, aggregationTemporality=CUMULATIVE),
    metric("wait", "histogram", {"count": "2", "sum": 1.5}, aggregationTemporality=CUMULATIVE),
    metric("size", "exponentialHistogram", {"count": 4}, aggregationTemporality=DELTA),
    metric("pause", "summary", {"count": 5, "sum": 6}),
    {"name": "empty"},
)


@pytest.mark.parametrize("as_json", [True, False])
def test_every_kind_of_metric_comes_back_and_a_retry_changes_nothing(client, service, stored, as_json):
    sent = {"json": EVERY_KIND} if as_json else {"content": as_protobuf(EVERY_KIND), "headers": PROTOBUF}
    values = {"heat": 0.1, "jobs": 7, "new_total": 0, "queue": -3, "wait_count": 2, "wait_sum": 1.5}
    values |= {"size_count": 4, "pause_count": 5, "pause_sum": 6}
    for _ in range(2):
        reply = client.post("/v1/metrics", **sent)
        assert (reply.status_code, reply.content) == (200, b"{}" if as_json else b"")
        assert reply.headers["Content-Type"] == reply.request.headers["Content-Type"]
        assert stored() == {name: [(NOON, value)] for name, value in values.items()}
    assert reasons(service) == []


def test_only_what_is_cumulative_and_never_falls_is_a_counter():
    assert counters(read(EVERY_KIND)) == {"jobs", "wait_count", "wait_sum", "pause_count", "pause_sum"}


def test_resource_scope_and_point_all_tell_series_apart(client, stored):
    own = attributes(host="peer", port={"intValue": 80}, tags={"arrayValue": {"values": [{"boolValue": True}]}})
    point = metric("m", "gauge", {"asInt": 1, "attributes": own})
    client.post("/v1/metrics", json=request(point, resource=attributes(host="a"), scope={"name": "lib"}))
    assert [*stored()] == ["m host=peer otel.scope.name=lib port=80 resource.host=a tags=[true]"]


def test_a_long_command_line_is_shortened_and_still_tells_processes_apart():
    point = metric("m", "gauge", {"asInt": 1})
    [first], [second] = (read(request(point, resource=attributes(c="x" * 9000 + end))).batch.keys for end in "ab")
    assert first != second
    assert len(first) < 300


def test_a_partial_rejection_is_a_success_that_says_so(client, stored):
    bad = [{"asInt": 1, "timeUnixNano": 0}, {}, {"asDouble": "NaN"}]
    reply = client.post("/v1/metrics", json=request(*(metric("m", "gauge", x) for x in [*bad, {"asInt": 4}])))
    assert reply.status_code == 200
    assert reply.json()["partialSuccess"]["rejectedDataPoints"] == "3"
    assert "time is missing" in reply.json()["partialSuccess"]["errorMessage"]
    assert stored() == {"m": [(NOON, 4)]}


def test_errors_come_as_a_status_in_the_requests_own_type(client):
    reply = client.post("/v1/metrics", content=b"\x0a\x05", headers=PROTOBUF)
    assert reply.status_code == 400
    assert "not a valid protobuf" in Status.FromString(reply.content).message
    for document in (
        [],
        {"resourceMetrics": 1},
        {"resourceMetrics": [1]},
        request(metric("m", "gauge", {"asDouble": 10**400})),
    ):
        reply = client.post("/v1/metrics", json=document)
        assert (reply.status_code, [*reply.json()]) == (400, ["message"])
    assert client.post("/v1/metrics", content="m", headers={"Content-Type": "text/plain"}).status_code == 415
    assert client.post("/v1/metrics", content=b"", headers=PROTOBUF).status_code == 200


def test_a_point_with_no_recorded_value_ends_its_series():
    batch = read(request(metric("m", "gauge", {"flags": 1, "asInt": 0}))).batch
    assert batch.values.view(np.int64).tolist() == [STALE_BITS]


def test_a_restart_that_the_values_hide_is_shown_by_a_zero_at_its_start():
    reader = OtlpReader()

    def send(start, time, value):
        point = {"startTimeUnixNano": start * 1000, "timeUnixNano": time * 1000, "asInt": value}
        sent = request(metric("jobs", "sum", point, aggregationTemporality=CUMULATIVE, isMonotonic=True))
        batch = read(sent, reader).batch
        return list(zip(batch.times, batch.values, strict=True))

    assert send(1, 10, 5) == [(10, 5)]
    assert send(15, 20, 8) == send(15, 20, 8) == [(15, 0), (20, 8)]
    assert send(15, 30, 9) == [(30, 9)]
    assert send(35, 40, 2) == [(40, 2)]


@pytest.mark.parametrize(("levels", "status"), [(10, 200), (60, 400)])
def test_attributes_may_nest_only_so_deep(client, levels, status):
    document, encoded = {"stringValue": "x"}, sized(1, "x")
    for _ in range(levels):
        document, encoded = {"arrayValue": {"values": [document]}}, sized(5, sized(1, encoded))
    assert client.post("/v1/metrics", json=request(resource=attributes(a=document))).status_code == status
    body = sized(1, sized(1, sized(1, sized(1, "a") + sized(2, encoded))))
    assert client.post("/v1/metrics", content=body, headers=PROTOBUF).status_code == status
