"""PromQL sources, against a stand-in that can misbehave. test_peers.py has the real Prometheus."""

import json
import threading
from datetime import UTC, datetime
from http.server import BaseHTTPRequestHandler, HTTPServer
from urllib.parse import parse_qsl

import pytest

from offbeat.ingest.sources import Name, SourceError, open_reader
from offbeat.settings.sources import read_sources
from offbeat.units import DAY, HOUR, MINUTE, SECOND, to_micros
from tests.sources.shop import at, hours


def matrix(*results, **more):
    result = [{"metric": labels, "values": values} for labels, values in results]
    return 200, json.dumps({"status": "success", "data": {"resultType": "matrix", "result": result}, **more})


@pytest.fixture
def server():
    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            form = dict(parse_qsl(self.rfile.read(int(self.headers["Content-Length"])).decode()))
            instants = range(int(form["start"]), int(form["end"]) + 1, int(form["step"]))
            server.requests.append((self.path, self.headers, instants))
            status, body = server.answer(instants)
            self.send_response(status)
            self.end_headers()
            self.wfile.write(body.encode())

        def log_message(self, *_):
            pass

    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        server.requests = []
        server.answer = lambda instants: matrix(({"__name__": "up", "job": "a"}, [[t, "1.5"] for t in instants]))
        url, headers = f"http://127.0.0.1:{server.server_port}/prom/", {"Authorization": "Bearer hunter2"}
        server.source = {"metric": "load", "url": url, "promql": "up", "step": "1h", "headers": headers}
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield server
        server.shutdown()


def reader_of(keys, zone="UTC"):
    return open_reader(read_sources([keys])[0], zone)


def test_it_backfills_goes_on_and_keeps_what_a_replica_lacks(server, pulling):
    pulling.configure(server.source | {"backfill": "100h"})
    pulling.poll(at(0))
    server.answer = lambda instants: matrix(({"job": "a"}, [[instants[-2], "NaN"], [instants[-1], "2"]]))
    pulling.poll(at(2))
    assert pulling.samples() == {'load{job="a"}': dict.fromkeys(hours(-99, 0), 1.5) | {at(2, 0): 2}}
    path, headers, _ = server.requests[0]
    assert (path, headers["Authorization"]) == ("/prom/api/v1/query_range", "Bearer hunter2")


def test_a_long_range_is_asked_for_in_parts_that_prometheus_accepts(server):
    found = reader_of(server.source | {"step": "1m"}).read(0, 10 * DAY, {})
    assert found[Name.of("load", {"job": "a"})].times.tolist() == list(range(0, 10 * DAY, MINUTE))
    assert max(len(instants) for _, _, instants in server.requests) <= 11_000


def test_daily_steps_stay_on_local_midnight(server):
    midnight = to_micros(datetime(2026, 3, 27, 23, tzinfo=UTC))
    (samples,) = (
        reader_of(server.source | {"step": "1d"}, "Europe/Berlin").read(midnight, midnight + 95 * HOUR, {}).values()
    )
    assert ((samples.times - midnight) // HOUR).tolist() == [0, 24, 47, 71]


def test_zeros_are_filled_in_on_request(server):
    server.answer = lambda _: matrix(({}, [[HOUR // SECOND, "4"]]))
    (samples,) = reader_of(server.source | {"gaps": "zero"}).read(0, 3 * HOUR, {}).values()
    assert samples.values.tolist() == [4, 0]


@pytest.mark.parametrize(
    ("answer", "message"),
    [
        ((502, "<html>hunter2</html>"), "HTTP 502 Bad Gateway, and no answer in the form of Prometheus' API"),
        ((401, '{"status": "error", "error": "bad token hunter2"}'), "HTTP 401: bad token ***"),
        (matrix(warnings=["store b is away"]), "the answer may be partial: store b is away"),
        (matrix(({"__name__": "a"}, [[0, "1"]]), ({"__name__": "b"}, [[0, "2"]])), "two results would both be load;"),
        (matrix(({}, [[7, "1"]])), "the server moves the times asked for"),
    ],
)
def test_a_bad_answer_is_an_error_and_no_data(server, answer, message):
    server.answer = lambda _: answer
    with pytest.raises(SourceError) as raised:
        reader_of(server.source).read(0, HOUR, {})
    assert str(raised.value).startswith(message)


def test_a_key_in_the_url_is_masked_as_it_was_sent_too(server):
    server.answer = lambda _: (404, json.dumps({"status": "error", "error": f"no {server.requests[0][0]} for a+b="}))
    with pytest.raises(SourceError, match=r"query_range\?key=\*\*\* for \*\*\*$"):
        reader_of(server.source | {"url": server.source["url"] + "?key=a%2Bb%3D"}).read(0, HOUR, {})
