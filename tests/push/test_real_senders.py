"""Other people's programs, each streaming into a running `offbeat up` that has a token."""

import os
import signal
import socket
import subprocess
import time
from contextlib import contextmanager, suppress
from datetime import UTC, datetime
from pathlib import Path

import httpx
import pytest

from offbeat.units import to_micros
from tests.push.wire import NOON, NOON_S, sent_points
from tests.support.service import http_pid, running

pytestmark = [pytest.mark.heavy, pytest.mark.real_clock]

TOKEN = "a-token"
PROMETHEUS_CONFIG = """
global: {{scrape_interval: 500ms}}
scrape_configs:
  - {{job_name: node, static_configs: [{{targets: ["{exporter}"]}}]}}
remote_write:
  - url: {offbeat}/api/v1/write
    authorization: {{credentials: {token}}}
    queue_config: {{batch_send_deadline: 500ms}}
    metadata_config: {{send_interval: 1s}}
"""


@pytest.fixture
def up(service):
    with running("up", OFFBEAT_TOKEN=TOKEN, **service.variables) as started:
        yield started


def eventually(look, seconds=120):
    """Other programs keep their own clocks, so there is nothing to do but look again."""
    deadline = time.monotonic() + seconds
    while not (found := look()):
        assert time.monotonic() < deadline
        time.sleep(0.3)
    return found


def points_of(service, metric, at_least=1):
    def look():
        points = [x for name, some in sent_points(service).items() if name.split()[0] == metric for x in some]
        return points if len(points) >= at_least else None

    return eventually(look)


def is_counter(service, metric):
    return service.sql("SELECT bool_and(is_counter) FROM offbeat.series WHERE metric = %s", metric)[0][0]


@contextmanager
def listening(*command):
    with socket.create_server(("127.0.0.1", 0)) as probe:
        address = f"127.0.0.1:{probe.getsockname()[1]}"
    with subprocess.Popen([*command, f"--web.listen-address={address}", "--log.level=warn"]) as process:
        try:
            yield address, process
        finally:
            process.kill()


def test_prometheus_scraping_node_exporter(up, service, tmp_path):
    collectors = [f"--collector.{name}" for name in ("disable-defaults", "cpu", "meminfo", "time", "vmstat")]
    config = tmp_path / "prometheus.yml"
    with listening("prometheus-node-exporter", *collectors) as (exporter, exporter_process):
        config.write_text(PROMETHEUS_CONFIG.format(exporter=exporter, offbeat=up[1], token=TOKEN))
        with listening("prometheus", f"--config.file={config}", f"--storage.tsdb.path={tmp_path}/data") as (server, _):
            for metric in ("node_time_seconds", "node_memory_MemFree_bytes", "process_cpu_seconds_total"):
                points = points_of(service, metric, 5)
                reply = httpx.get(f"http://{server}/api/v1/query", params={"query": f"{metric}[10m]"})
                [kept] = reply.json()["data"]["result"]
                scraped = {round(seconds * 1000) * 1000: float(value) for seconds, value in kept["values"]}
                assert points == [(at, value) for at, value in scraped.items() if points[0][0] <= at <= points[-1][0]]
            assert is_counter(service, "node_cpu_seconds_total")
            assert not is_counter(service, "node_memory_MemFree_bytes")

            exporter_process.kill()
            ended = "SELECT FROM offbeat.series WHERE metric = 'node_time_seconds' AND ended_at IS NOT NULL"
            eventually(lambda: service.sql(ended))
    assert service.sql("SELECT * FROM offbeat.rejected") == []


def test_the_opentelemetry_sdk(up, service):
    from opentelemetry.exporter.otlp.proto.http import Compression
    from opentelemetry.exporter.otlp.proto.http.metric_exporter import OTLPMetricExporter
    from opentelemetry.sdk.metrics import MeterProvider
    from opentelemetry.sdk.metrics.export import PeriodicExportingMetricReader

    headers = {"Authorization": f"Bearer {TOKEN}"}
    exporter = OTLPMetricExporter(f"{up[1]}/v1/metrics", headers=headers, compression=Compression.Gzip)
    provider = MeterProvider([PeriodicExportingMetricReader(exporter, float("inf"))])
    meter = provider.get_meter("shop")
    orders, heat, wait = meter.create_counter("orders"), meter.create_gauge("heat"), meter.create_histogram("wait")
    for step in (1, 2, 3):
        orders.add(step, {"country": "DE"})
        heat.set(20 + step / 10)
        wait.record(step / 4)
        assert provider.force_flush()
    provider.shutdown()
    sent = {"orders": [1, 3, 6], "heat": [20.1, 20.2, 20.3], "wait_count": [1, 2, 3], "wait_sum": [0.25, 0.75, 1.5]}
    for metric, values in sent.items():
        assert [value for _, value in points_of(service, metric, 3)][:3] == values
        assert is_counter(service, metric) == (metric != "heat")


def test_the_influx_client(up, service):
    from influxdb_client import InfluxDBClient, Point
    from influxdb_client.client.write_api import SYNCHRONOUS
    from influxdb_client.rest import ApiException

    moments = [datetime(2026, 1, 5, 12, minute, 0, 123456, UTC) for minute in range(3)]
    with InfluxDBClient(up[1], TOKEN, org="any", enable_gzip=True, timeout=60_000) as client:
        assert client.ping()
        writer = client.write_api(SYNCHRONOUS)
        for number, moment in enumerate(moments):
            point = Point("the room").tag("place", "a, b=c").field("heat", 20 + number / 10).field("people", number)
            writer.write("any", record=point.field("note", 'say "hi"\nagain').time(moment))
        with pytest.raises(ApiException, match="partial write"):
            writer.write("any", record="no fields")
    sent = {
        "the room_heat place=a, b=c": list(zip(map(to_micros, moments), [20, 20.1, 20.2], strict=True)),
        "the room_people place=a, b=c": list(zip(map(to_micros, moments), [0, 1, 2], strict=True)),
    }
    eventually(lambda: sent_points(service) == sent)


def test_a_killed_server_comes_back_and_a_killed_service_frees_its_port(up, service):
    process, address = up

    def send(metric):
        sample = {"metric": metric, "time": NOON_S, "value": 1}
        httpx.post(f"{address}/api/v1/samples", json=sample, auth=("", TOKEN), timeout=60).raise_for_status()

    def is_free():
        with suppress(OSError), socket.create_server(("127.0.0.1", httpx.URL(address).port)):
            return True

    send("before")
    server = http_pid(process.pid)
    os.kill(server, signal.SIGKILL)
    eventually(lambda: not Path(f"/proc/{server}").exists())
    send("after")
    eventually(lambda: sent_points(service) == {"before": [(NOON, 1)], "after": [(NOON, 1)]})
    process.kill()
    eventually(is_free, 30)
