import math
from contextlib import suppress

import numpy as np
import pytest

from offbeat.errors import OffbeatError
from offbeat.ingest.batch import STALE_BITS, series_key
from offbeat.ingest.wire.prometheus import RemoteWriteReader
from offbeat.web.server import follow_settings
from tests.push.wire import (
    COUNTER,
    GAUGE,
    HISTOGRAM,
    NOON,
    NOON_MS,
    REMOTE_WRITE,
    STALE,
    counters,
    label,
    metadata,
    reasons,
    sample,
    series,
    sized,
    snappy,
    write,
)


def named(*metrics):
    return b"".join(series(metric, (NOON_MS, 1)) for metric in metrics)


def test_samples_come_back_exactly_and_a_retry_changes_nothing(client, service, stored):
    request = [
        series("load", (NOON_MS, 0.1), (NOON_MS + 1, 0), host="zürich", rack=""),
        series("old", (-1000, -1e300), (0, 5e-324)),
        metadata("load", GAUGE),
    ]
    for _ in range(2):
        assert write(client, *request).status_code == 204
        assert stored() == {
            "load host=zürich": [(NOON, 0.1), (NOON + 1000, 0)],
            "old": [(-1_000_000, -1e300), (0, 5e-324)],
        }
    assert reasons(service) == []


def test_requests_with_no_samples_are_accepted(client):
    assert write(client).status_code == 204
    assert write(client, metadata("jobs_total", COUNTER), series("idle")).status_code == 204


def test_nan_and_infinity_are_no_error_and_no_point(client, stored):
    assert write(client, series("wait", *enumerate([1, math.nan, math.inf, STALE], NOON_MS))).status_code == 204
    assert stored() == {"wait": [(NOON, 1)]}


def test_bad_series_are_answered_with_400_and_the_rest_are_stored(client, service, stored):
    point = (NOON_MS, 1)
    reply = write(
        client,
        series("", point, point, job="nameless"),
        series("before", point),
        series("binary", point, path=b"\xff"),
        series("wide", point, **{f"l{n}": "x" for n in range(129)}),
        sized(1, label("__name__", "a") + label("__name__", "b") + sample(*point)),
        sized(1, label("__name__", "native") + sized(4, b"\x08\x01")),
        series("after", (NOON_MS, 2), (2**63 - 1, 3)),
    )
    assert reply.status_code == 400
    assert "7 of 9 samples rejected" in reply.text
    assert stored() == {"before": [(NOON, 1)], "after": [(NOON, 2)]}
    assert len(reasons(service)) == 6


@pytest.mark.parametrize(
    "headers",
    [
        {"Content-Type": "application/x-protobuf;proto=io.prometheus.write.v2.Request"},
        {"X-Prometheus-Remote-Write-Version": "2.0.0"},
        {"Content-Type": "application/json"},
        {"Content-Encoding": "zstd"},
    ],
)
def test_other_versions_and_encodings_get_415(client, headers):
    assert client.post("/api/v1/write", content=snappy(named("a")), headers=REMOTE_WRITE | headers).status_code == 415


def test_a_broken_body_gets_400(client):
    assert client.post("/api/v1/write", content=b"\x05plain", headers=REMOTE_WRITE).status_code == 400
    assert write(client, named("a")[:-1]).status_code == 400


def test_a_stale_marker_keeps_its_bits():
    batch = RemoteWriteReader().read(series("up", (NOON_MS, STALE), (NOON_MS + 1, math.nan))).batch
    assert (batch.values.view(np.int64) == STALE_BITS).tolist() == [True, False]


def test_fields_are_read_in_any_order_and_unknown_ones_are_skipped():
    unknown = b"\x48\x07" + b"\x4d1234" + b"\x4912345678" + sized(3, "an exemplar")
    shuffled = sample(1, 1) + label("a", "b") + unknown + sample(2, 2) + label("__name__", "m")
    batch = RemoteWriteReader().read(sized(2, "reserved") + sized(1, shuffled)).batch
    assert (batch.keys, batch.times.tolist(), batch.values.tolist()) == ([b'{"a": "b"}\x01m'], [1000, 2000], [1, 2])


def test_counters_are_known_by_name():
    reader = RemoteWriteReader()
    assert counters(reader.read(named("jobs_total", "queue_count", "wait_count", "load"))) == {"jobs_total"}
    assert counters(reader.read(named("wait_sum"))) == {"wait_sum"}
    assert counters(reader.read(named("wait_count", "queue_count"))) == {"wait_count"}


def test_metadata_outranks_the_name_whenever_it_comes():
    reader, samples = RemoteWriteReader(), named("faults", "seats_total", "size_count")
    reader.read(metadata("size", HISTOGRAM))
    assert counters(reader.read(samples)) == {"seats_total", "size_count"}
    reader.read(metadata("faults", COUNTER) + metadata("seats_total", GAUGE))
    assert counters(reader.read(samples)) == {"faults", "size_count"}


def test_a_reader_that_has_had_to_forget_its_series_reads_the_same(monkeypatch):
    monkeypatch.setattr("offbeat.ingest.wire.counters._MOST_BYTES", 0)
    reader, samples = RemoteWriteReader(), named("faults", "wait_sum", "wait_count")
    first, second = reader.read(metadata("faults", COUNTER) + samples), reader.read(samples)
    assert first.batch.keys == second.batch.keys
    assert counters(second) == {"faults", "wait_sum", "wait_count"}


def test_damaged_requests_are_read_or_refused_in_a_line():
    whole = series("load", (NOON_MS, 1.5), (-1, 0), host="a") + metadata("load", GAUGE) + named("b_total")
    random, reader, read = np.random.default_rng(0), RemoteWriteReader(), 0
    for _ in range(5000):
        body = np.frombuffer(whole, np.uint8).copy()
        body[random.integers(len(body), size=2)] = random.choice([0, 1, 10, 18, 127, 128, 255], 2)
        with suppress(OffbeatError):
            batch = reader.read(body[: random.integers(3 * len(body))].tobytes()).batch
            assert set(batch.key_index) == set(range(len(batch.keys)))
            read += 1
    assert 100 < read < 4900


def test_series_that_differ_in_one_byte_stay_apart_as_more_and_more_are_remembered():
    random, reader = np.random.default_rng(0), RemoteWriteReader()
    for most in (3, 30, 300, 3000, 3000):
        hosts = ["h" * (n % 9) + str(n) for n in random.integers(most, size=most)]
        batch = reader.read(b"".join(series("m", (1, 1), host=host) for host in hosts)).batch
        assert [batch.keys[index] for index in batch.key_index] == [series_key("m", {"host": host}) for host in hosts]


def test_a_new_rule_applies_to_series_that_the_server_already_knows(client, service, stored):
    write(client, named("noise"))
    service.configure('[[rule]]\nmatch = "noise"\ndrop = true')
    follow_settings(client.app, lambda: service.settings)
    assert write(client, series("noise", (NOON_MS + 1, 2))).status_code == 204
    assert stored() == {"noise": [(NOON, 1)]}


def test_a_counter_is_scored_as_its_rate_across_a_reset(client, service):
    readings = [(NOON_MS + 10_000 * n, value) for n, value in enumerate([9000, 9060, 20, 80])]
    write(client, series("faults", *readings))
    write(client, metadata("faults", COUNTER))
    write(client, series("faults", readings[-1]))
    service.score()
    assert service.points("faults:rate").value.tolist() == [6, 2, 6]
