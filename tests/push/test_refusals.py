"""Limits and outages: what can never be stored gets a 4xx, and what can be later a 503."""

import asyncio
import gc
import gzip
import weakref
from concurrent.futures import ThreadPoolExecutor

import psycopg
import pytest
from fastapi import Request

from offbeat.errors import OffbeatError
from offbeat.ingest.wire.decoded import MOST_BODY_BYTES, MOST_JSON_VALUES, MOST_SAMPLES
from offbeat.store import push
from offbeat.web import intake
from tests.push.wire import NOON, NOON_MS, NOON_NS, NOON_S, label, series, sized, snappy, write

PROTOBUF = {"Content-Type": "application/x-protobuf"}
ROUTES = ("/api/v1/samples", "/api/v1/write", "/write", "/api/v2/write", "/v1/metrics")


def send_by_every_route(client):
    gauge = {"name": "otlp", "gauge": {"dataPoints": [{"timeUnixNano": NOON_NS, "asInt": 1}]}}
    replies = [
        client.post("/api/v1/samples", json=[{"metric": "json", "time": NOON_S, "value": 1}]),
        write(client, series("prometheus", (NOON_MS, 1))),
        client.post("/write", content=f"influx value=1 {NOON_NS}"),
        client.post("/v1/metrics", json={"resourceMetrics": [{"scopeMetrics": [{"metrics": [gauge]}]}]}),
    ]
    return [reply.status_code for reply in replies]


TAKEN = [200, 204, 204, 200]
ONE_OF_EACH = {name: [(NOON, 1)] for name in ("json", "prometheus", "influx", "otlp")}


@pytest.fixture(autouse=True)
def _count_the_backlog_every_time(monkeypatch):
    monkeypatch.setattr(push, "_SECONDS_BETWEEN_COUNTS", 0)


def test_senders_wait_out_a_database_outage(client, service, superuser_url, stored, caplog):
    database = service.connection.info.dbname
    with psycopg.connect(superuser_url, autocommit=True) as admin:
        admin.execute(f"ALTER DATABASE {database} ALLOW_CONNECTIONS false")
        service.engine.dispose()
        assert send_by_every_route(client) == [503] * 4
        admin.execute(f"ALTER DATABASE {database} ALLOW_CONNECTIONS true")
    assert caplog.text.count("asking senders to try later") == 1
    assert send_by_every_route(client) == TAKEN
    assert stored() == ONE_OF_EACH


def test_a_failed_commit_is_no_success_and_its_retry_lands_in_the_right_series(client, service, stored):
    service.sql("CREATE FUNCTION fail() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN RAISE disk_full; END'")
    service.sql(
        "CREATE CONSTRAINT TRIGGER fail AFTER INSERT ON offbeat.packed_inbox INITIALLY DEFERRED"
        " FOR EACH ROW EXECUTE FUNCTION fail()"
    )
    assert send_by_every_route(client) == [503] * 4
    service.sql("DROP FUNCTION fail CASCADE")
    assert send_by_every_route(client) == TAKEN
    assert stored() == ONE_OF_EACH


def test_a_full_backlog_holds_senders_off_until_the_worker_has_caught_up(client, service, stored, monkeypatch):
    monkeypatch.setattr(push, "MOST_BACKLOG", 4)
    assert write(client, series("old", *((NOON_MS + n, 1) for n in range(5)))).status_code == 204
    assert send_by_every_route(client) == [503] * 4
    assert client.get("/readyz").text == "the backlog is full\n"
    assert [*stored()] == ["old"]
    assert client.get("/readyz").status_code == 200
    assert send_by_every_route(client) == TAKEN


def test_too_much_in_flight_is_a_503_that_leaves_nothing_held(client, monkeypatch):
    monkeypatch.setattr(intake, "MOST_BYTES_IN_FLIGHT", 1000)
    reply = client.post("/write", content="# padding\n" * 101)
    assert (reply.status_code, reply.headers["Retry-After"]) == (503, "5")
    assert client.post("/write", content=f"m,a={'x' * 400} f=1,g=1,h=1").status_code == 503  # Its names count too.
    assert send_by_every_route(client) == TAKEN


def test_requests_that_share_a_commit_each_get_their_own_answer(client, stored):
    def send(number):
        bad = [{"metric": "bad", "value": "NaN"}] * (number % 3)
        good = [{"metric": f"m{number % 7}", "time": NOON_S + number, "value": number}]
        return client.post("/api/v1/samples", json=bad + good).json()

    with ThreadPoolExecutor(12) as senders:
        replies = list(senders.map(send, range(60)))
    assert [(reply["accepted"], reply["rejected"]) for reply in replies] == [(1, number % 3) for number in range(60)]
    assert stored() == {f"m{m}": [(NOON + n * 10**6, n) for n in range(m, 60, 7)] for m in range(7)}


def test_a_body_past_the_limit_gets_413_however_it_is_packed(client, monkeypatch):
    body = bytes(MOST_BODY_BYTES + 1)
    for encoding, packed in {"identity": body, "gzip": gzip.compress(body, 1), "snappy": snappy(body)}.items():
        for path in ROUTES:
            reply = client.post(path, content=packed, headers=PROTOBUF | {"Content-Encoding": encoding})
            assert reply.status_code == 413, (path, encoding)
    monkeypatch.setattr(intake, "decompress", None)  # One of unknown length is refused as it arrives.
    assert client.post("/write", content=iter([body])).status_code == 413


def test_a_small_body_that_spells_too_much_gets_413_and_stores_nothing(client, stored):
    assert write(client, sized(1, label("__name__", "m") + sized(2, b"") * (MOST_SAMPLES + 1))).status_code == 413
    long_name = label("__name__", "m") + label("a", "x" * 4000)
    assert write(client, sized(1, long_name + sized(2, b"") * 40_000)).status_code == 413
    assert client.post("/write", content=f"m,a={'x' * 4000} {'f=1,' * 40_000}f=1").status_code == 413
    assert client.post("/api/v1/samples", content="[" + "0," * MOST_JSON_VALUES + "0]").status_code == 413
    assert stored() == {}


def test_a_body_that_is_not_the_gzip_that_it_claims_gets_400(client):
    for body in (b"m value=1", gzip.compress(b"m value=1")[:-4]):
        assert client.post("/write", content=body, headers={"Content-Encoding": "gzip"}).status_code == 400


def test_every_way_in_is_described_and_no_page_needs_a_cdn(client):
    paths = client.get("/openapi.json").json()["paths"]
    for path in ROUTES:
        assert paths[path]["post"]["requestBody"]["content"]
        assert "503" in paths[path]["post"]["responses"]
    assert client.get("/docs").status_code == 404


@pytest.mark.parametrize(("failure", "status"), [(OffbeatError, 400), (MemoryError, 503)])
def test_what_a_refused_request_took_is_freed_at_once(client, monkeypatch, failure, status):
    held = []

    def read(body, **_):
        parsed = {body}
        held.append(weakref.ref(parsed))
        raise failure

    monkeypatch.setattr(client.app.state.intake.influx, "read", read)
    gc.disable()
    try:
        assert [client.post("/write", content="m").status_code for _ in range(2)] == [status] * 2
        assert held[0]() is None
    finally:
        gc.enable()


def test_a_body_that_stalls_is_given_up(client, monkeypatch):
    async def stalled(request):
        yield b"m value=1"
        await asyncio.wait([asyncio.Future()], timeout=30)

    monkeypatch.setattr(Request, "stream", stalled)
    monkeypatch.setattr(intake, "MOST_SECONDS_A_BODY", 0)
    assert client.post("/write").status_code == 503
