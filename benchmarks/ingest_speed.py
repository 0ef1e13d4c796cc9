"""
Time remote write beside Prometheus, and every way in beside plain COPY.

    python benchmarks/ingest_speed.py [--burst SECONDS] [--each SECONDS] [--only burst|ways]

The load is 10,000 series of five labels. Five senders each own 2,000 of them, send one sample of each in a request,
and wait for the reply. A sample counts once it is acknowledged. The first request of each, which creates the
series, is not timed. The database is the embedded one, as shipped: a commit waits for the disk.

burst: the same requests go to `prometheus` (it must be on the PATH), then to `offbeat up`, whose worker is running.
ways: no worker runs, so that each way in has the machine to itself, as COPY has. The import is of
history, so its million samples are of 100 series, and its time includes starting the command.
"""

import argparse
import http.client
import json
import socket
import struct
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing, contextmanager, suppress
from datetime import UTC, datetime
from functools import partial
from pathlib import Path

import cramjam
import numpy as np
import psycopg
from google.protobuf import json_format
from opentelemetry.proto.collector.metrics.v1.metrics_service_pb2 import ExportMetricsServiceRequest

from offbeat.store.embedded import embedded_postgres

SENDERS, SERIES_A_SENDER = 5, 2000
SERIES = SENDERS * SERIES_A_SENDER
MOST_A_SECOND = 1_500_000  # Requests are made beforehand, so that senders cost little. A faster run just ends early.
IMPORTED_SERIES, IMPORTED_ROUNDS = 100, 10_000
FIRST_SECOND = int(time.time()) - 86_400  # Each round is a second later than the one before.
OFFBEAT = [sys.executable, "-m", "offbeat"]
PROTOBUF, JSON = {"Content-Type": "application/x-protobuf"}, {"Content-Type": "application/json"}
REMOTE_WRITE = PROTOBUF | {"Content-Encoding": "snappy", "X-Prometheus-Remote-Write-Version": "0.1.0"}

Rows = list[tuple[str, dict[str, str], float]]  # A metric, its labels and a value.
Send = Callable[[int], None]  # Sends the round of that number.


def rows_of(sender: int) -> Rows:
    random = np.random.default_rng(sender)
    return [
        (
            f"request_latency_{n % 20}",
            {"env": "prod", "instance": f"host-{n // 20}", "job": "api", "region": f"r{n % 4}", "team": f"t{n % 7}"},
            round(random.normal(100, 5), 3),
        )
        for n in range(sender * SERIES_A_SENDER, (sender + 1) * SERIES_A_SENDER)
    ]


def varint(number: int) -> bytes:
    return bytes([number]) if number < 128 else bytes([number & 127 | 128]) + varint(number >> 7)


def sized(field: int, content: bytes) -> bytes:
    return bytes([field << 3 | 2]) + varint(len(content)) + content


def remote_write_bodies(sender: int, rounds: int) -> list[bytes]:
    """Every series is noise around 100. Its value and time are the last 15 bytes of its message."""
    messages = []
    for metric, labels, _ in rows_of(sender):
        pairs = {"__name__": metric, **labels}.items()
        names = b"".join(sized(1, sized(1, name.encode()) + sized(2, text.encode())) for name, text in pairs)
        messages.append(sized(1, names + sized(2, b"\x09" + bytes(8) + b"\x10" + varint(FIRST_SECOND * 1000))))
    ends = np.cumsum([len(message) for message in messages])[:, None]
    value_places, time_places = ends + np.arange(-15, -7), ends + np.arange(-6, 0)
    body, random, bodies = np.frombuffer(b"".join(messages), np.uint8).copy(), np.random.default_rng(sender), []
    for second in range(FIRST_SECOND, FIRST_SECOND + rounds):
        body[value_places] = random.normal(100, 5, (SERIES_A_SENDER, 1)).round(3).view(np.uint8)
        body[time_places] = list(varint(second * 1000))
        bodies.append(bytes(cramjam.snappy.compress_raw(body)))
    return bodies


def iso(second: int) -> str:
    return datetime.fromtimestamp(second, UTC).isoformat()


def as_json(rows: Rows) -> list[dict[str, object]]:
    return [{"metric": metric, "labels": labels, "time": iso(FIRST_SECOND), "value": x} for metric, labels, x in rows]


def as_lines(rows: Rows) -> str:
    heads = (",".join([metric, *map("=".join, labels.items())]) for metric, labels, _ in rows)
    return "".join(f"{head} value={row[2]} {FIRST_SECOND}000000000\n" for head, row in zip(heads, rows, strict=True))


def as_otlp(rows: Rows) -> ExportMetricsServiceRequest:
    request = ExportMetricsServiceRequest()
    scope = request.resource_metrics.add().scope_metrics.add()
    gauges = {name: scope.metrics.add(name=name).gauge for name in sorted({row[0] for row in rows})}
    for metric, labels, value in rows:
        point = gauges[metric].data_points.add(time_unix_nano=FIRST_SECOND * 10**9, as_double=value)
        for name, text in labels.items():
            point.attributes.add(key=name).value.string_value = text
    return request


def as_copy(rows: Rows) -> str:
    return "".join(f"{metric}\t{json.dumps(labels)}\t{iso(FIRST_SECOND)}\t{x}\n" for metric, labels, x in rows)


def as_insert(rows: Rows) -> str:
    values = ",".join(f"('{metric}','{json.dumps(labels)}','{iso(FIRST_SECOND)}',{x})" for metric, labels, x in rows)
    return f"INSERT INTO offbeat.inbox (metric, labels, time, value) VALUES {values}"


def redated(first: str | bytes, spell: Callable[[int], str | bytes] = iso) -> Callable[[int], bytes]:
    """The body of each round, made by changing the time in that of the first."""

    def encoded(text: str | bytes) -> bytes:
        return text.encode() if isinstance(text, str) else text

    body, old = encoded(first), encoded(spell(FIRST_SECOND))
    return lambda number: body.replace(old, encoded(spell(FIRST_SECOND + number)))


def poster(stack: ExitStack, port: int, path: str, headers: dict[str, str], body: Callable[[int], bytes]) -> Send:
    connection = stack.enter_context(closing(http.client.HTTPConnection("127.0.0.1", port)))

    def send(number: int) -> None:
        connection.request("POST", path, body(number), headers)
        reply = connection.getresponse()
        said = reply.read()
        if reply.status >= 300 or b"rejected (" in said or b"partial" in said:
            raise SystemExit(f"{path} answered {reply.status}: {said[:300]!r}")

    return send


def copier(connection: psycopg.Connection, table: str, body: Callable[[int], bytes]) -> Send:
    def send(number: int) -> None:
        with connection.cursor().copy(f"COPY {table} (metric, labels, time, value) FROM STDIN") as copy:
            copy.write(body(number))

    return send


def inserter(connection: psycopg.Connection, statement: Callable[[int], bytes]) -> Send:
    return lambda number: connection.execute(statement(number), prepare=False).close()


def samples_a_second(senders: list[Send], seconds: float, rounds: int) -> float:
    for send in senders:
        send(0)
    started = time.perf_counter()

    def keep_sending(send: Send) -> int:
        sent = 0
        while sent + 1 < rounds and time.perf_counter() - started < seconds:
            send(sent := sent + 1)
        return sent

    with ThreadPoolExecutor(SENDERS) as pool:
        requests = sum(pool.map(keep_sending, senders))
    return requests * SERIES_A_SENDER / (time.perf_counter() - started)


@contextmanager
def server(command: list[str], port_flag: str, ready_path: str) -> Iterator[int]:
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    with subprocess.Popen([*command, f"{port_flag}{port}"]) as process:
        try:
            while not answers(port, ready_path):
                if process.poll() is not None:
                    raise SystemExit(f"{' '.join(command)} did not start")
                time.sleep(0.2)
            yield port
        finally:
            process.kill()  # Its data is thrown away, so there is no use in waiting for a checkpoint.


def answers(port: int, path: str) -> bool:
    with suppress(OSError), closing(http.client.HTTPConnection("127.0.0.1", port)) as connection:
        connection.request("GET", path)
        return connection.getresponse().status < 300
    return False


def remote_write_rate(port: int, bodies: list[list[bytes]], seconds: float) -> float:
    with ExitStack() as stack:
        senders = [poster(stack, port, "/api/v1/write", REMOTE_WRITE, own.__getitem__) for own in bodies]
        return samples_a_second(senders, seconds, len(bodies[0]))


def burst(folder: Path, bodies: list[list[bytes]], seconds: float) -> None:
    (folder / "prometheus.yml").touch()
    prometheus = ["prometheus", f"--config.file={folder}/prometheus.yml", f"--storage.tsdb.path={folder}/tsdb"]
    prometheus += ["--web.enable-remote-write-receiver", "--log.level=warn"]
    with server(prometheus, "--web.listen-address=127.0.0.1:", "/-/ready") as port:
        theirs = remote_write_rate(port, bodies, seconds)
    with (
        embedded_postgres(folder / "burst") as url,
        server([*OFFBEAT, "up", f"--database-url={url}"], "--port=", "/ping") as port,
        psycopg.connect(url, autocommit=True) as connection,
    ):
        ours = remote_write_rate(port, bodies, seconds)
        [(waiting,)] = connection.execute("SELECT coalesce(sum(count), 0) FROM offbeat.packed_inbox")
    print(f"\n| Remote write for {seconds:g} s | Samples a second |\n| --- | --- |\n| Prometheus | {theirs:,.0f} |")
    print(f"| offbeat, committed, its worker running | {ours:,.0f} ({ours / theirs:.2f}x) |")
    print(f"\nAt the end, {waiting:,} samples were still waiting for the worker.", flush=True)


def senders_of(stack: ExitStack, url: str, port: int, rows: Rows, remote_write: list[bytes]) -> dict[str, Send]:
    """One sender's means of using each way in."""
    connection = stack.enter_context(psycopg.connect(url, autocommit=True))
    post, otlp = partial(poster, stack, port), as_otlp(rows)
    ndjson = "\n".join(map(json.dumps, as_json(rows)))
    otlp_binary = redated(otlp.SerializeToString(), lambda second: struct.pack("<Q", second * 10**9))
    return {
        "Plain COPY, to a table with no index": copier(connection, "plain", redated(as_copy(rows))),
        "COPY to `offbeat.inbox`": copier(connection, "offbeat.inbox", redated(as_copy(rows))),
        "INSERT into `offbeat.inbox`": inserter(connection, redated(as_insert(rows))),
        "Remote write": post("/api/v1/write", REMOTE_WRITE, remote_write.__getitem__),
        "Influx line protocol": post("/write", {}, redated(as_lines(rows), str)),
        "JSON": post("/api/v1/samples", JSON, redated(json.dumps(as_json(rows)))),
        "NDJSON": post("/api/v1/samples", {"Content-Type": "application/x-ndjson"}, redated(ndjson)),
        "OTLP, protobuf": post("/v1/metrics", PROTOBUF, otlp_binary),
        "OTLP, JSON": post("/v1/metrics", JSON, redated(json_format.MessageToJson(otlp, indent=None), str)),
    }


def import_rate(url: str, path: Path) -> float:
    """From the command's start until it reports the file as committed. It then goes on to score it."""
    rows = rows_of(0)[:IMPORTED_SERIES]
    lines = (f"{iso(FIRST_SECOND)},{metric},{','.join(labels.values())},{value}\n" for metric, labels, value in rows)
    rounds = map(redated("".join(lines)), range(IMPORTED_ROUNDS))
    path.write_bytes(f"time,metric,{','.join(rows[0][1])},value\n".encode() + b"".join(rounds))
    started = time.perf_counter()
    with subprocess.Popen([*OFFBEAT, "import", path, f"--database-url={url}"], stdout=subprocess.PIPE) as process:
        report = process.stdout.readline().decode()
        seconds = time.perf_counter() - started
        process.kill()
    if f"{IMPORTED_ROUNDS * IMPORTED_SERIES:,} samples of {IMPORTED_SERIES:,} series" not in report:
        raise SystemExit(f"import said {report!r}")
    return IMPORTED_ROUNDS * IMPORTED_SERIES / seconds


def ways_in(folder: Path, bodies: list[list[bytes]], seconds: float) -> None:
    with ExitStack() as stack:
        url = stack.enter_context(embedded_postgres(folder / "ways"))
        subprocess.run([*OFFBEAT, "migrate", f"--database-url={url}"], check=True, stdout=subprocess.DEVNULL)
        port = stack.enter_context(server([*OFFBEAT, "serve", f"--database-url={url}"], "--port=", "/ping"))
        admin = stack.enter_context(psycopg.connect(url, autocommit=True))
        admin.execute("CREATE TABLE plain (metric text, labels jsonb, time timestamptz, value float8)")
        senders = [senders_of(stack, url, port, rows_of(number), own) for number, own in enumerate(bodies)]
        rates = {}
        for way in senders[0]:
            print(f"timing {way}", file=sys.stderr)
            rates[way] = samples_a_second([sender[way] for sender in senders], seconds, len(bodies[0]))
            admin.execute("TRUNCATE plain, offbeat.inbox, offbeat.packed_inbox")
        rates[f"`offbeat import`, a CSV file of {IMPORTED_SERIES} series"] = import_rate(url, folder / "history.csv")
    print("\n| Way in | Samples a second | Share of COPY |\n| --- | --- | --- |")
    for way, rate in rates.items():
        print(f"| {way} | {rate:,.0f} | {rate / next(iter(rates.values())):.0%} |")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--burst", type=float, default=30, metavar="SECONDS")
    parser.add_argument("--each", type=float, default=3, metavar="SECONDS", help="for each way in")
    parser.add_argument("--only", choices=("burst", "ways"))
    arguments = parser.parse_args()
    longest = max(arguments.burst * (arguments.only != "ways"), arguments.each)
    bodies = [remote_write_bodies(sender, int(longest * MOST_A_SECOND / SERIES)) for sender in range(SENDERS)]
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        folder.chmod(0o711)  # Started by root, Postgres runs as another user.
        if arguments.only != "ways":
            burst(folder, bodies, arguments.burst)
        if arguments.only != "burst":
            ways_in(folder, bodies, arguments.each)


if __name__ == "__main__":
    main()
