import gzip

import pytest

from offbeat.ingest.batch import series_key
from offbeat.ingest.wire.influx import LineProtocolReader
from tests.push.wire import NOON, NOON_NS, NOON_S, counters, reasons


def read(text, precision="ns"):
    return LineProtocolReader().read(text.encode(errors="surrogateescape"), precision, NOON)


def samples(text):
    batch, faults = read(text)
    assert faults.first == []
    return [(batch.keys[index], value) for index, value in zip(batch.key_index, batch.values, strict=True)]


@pytest.mark.parametrize("path", ["/write?db=any", "/api/v2/write?org=any&bucket=any"])
def test_each_field_is_a_series_and_a_retry_changes_nothing(client, service, stored, path):
    body = f'# note\r\ncpu,host=a idle=97.5,cores=4i,state="ok" {NOON_NS + 1999}\r\n\nheat value=-2e1 {NOON_NS}'
    for _ in range(2):
        chunks = iter([gzip.compress(body.encode())])  # With no Content-Length, as Telegraf sends it.
        assert client.post(path, content=chunks, headers={"Content-Encoding": "gzip"}).status_code == 204
        assert stored() == {
            "cpu_idle host=a": [(NOON + 1, 97.5)],
            "cpu_cores host=a": [(NOON + 1, 4)],
            "heat": [(NOON, -20)],
        }
    assert reasons(service) == []


def test_good_lines_are_stored_beside_bad_ones(client, stored):
    reply = client.post("/write?precision=s", content=f"a value=1 {NOON_S}\nno fields\nb value=2,x=1x {NOON_S}\n")
    assert reply.status_code == 400
    assert reply.json()["error"].startswith("partial write: 2 of 4 samples rejected")
    assert "'no fields'" in reply.json()["message"]
    assert stored() == {"a": [(NOON, 1)], "b": [(NOON, 2)]}


def test_what_clients_ask_before_they_write(client):
    for reply in (client.get("/ping"), client.head("/ping")):
        assert (reply.status_code, "X-Influxdb-Version" in reply.headers) == (204, True)
    assert client.post("/query", data={"q": 'CREATE DATABASE "telegraf"'}).json() == {"results": []}
    assert "precision 'days'" in client.post("/write?precision=days", content="a value=1").json()["error"]


@pytest.mark.parametrize(("precision", "stamp"), [("u", NOON), ("ms", NOON // 1000), ("h", NOON_S // 3600), ("s", "")])
def test_precision_scales_the_time_and_none_means_now(precision, stamp):
    assert read(f"a value=1 {stamp}", precision).batch.times.tolist() == [NOON]


def test_every_kind_of_value():
    line = "m a=1,b=-1.2e3,c=-7i,d=18446744073709551615u,e=t,f=FALSE,g=.5"
    assert [value for _, value in samples(line)] == [1, -1200, -7, 2.0**64, 1, 0, 0.5]


def test_escapes_and_quotes():
    line = r'my\ disk\,s\=,a\ b\==c\,d\=e\ f,path=C:\temp,q="x" used\ \=\,%=1'
    labels = {"a b=": "c,d=e f", "path": r"C:\temp", "q": '"x"'}
    assert samples(line) == [(series_key(r"my disk,s\=_used =,%", labels), 1)]


def test_text_may_hold_what_looks_like_fields_and_lines():
    body = 'log note="a=1, \\"b\\"\nfake value=2\n\\\\",lines=3i 5\nnext value=4'
    assert samples(body) == [(series_key("log_lines", {}), 3), (series_key("next", {}), 4)]


@pytest.mark.parametrize(
    "line",
    [
        "m",
        "m f=",
        "m f=1,",
        "m f=nan",
        "m f=1_0",
        "m f=1 1.5",
        "m f=1 2 3",
        'm f="open',
        ",a=b f=1",
        "m,a f=1",
        "m,a= f=1",
        "m,a=1,a=2 f=1",
        "m\0 f=1",
        "m\udcff f=1",
        f"m,a={'x' * 5000} f=1",
        f"m f=1 {'9' * 5000}",
    ],
    ids=lambda line: ascii(line[:20]),
)
def test_a_bad_line_costs_only_itself(line):
    batch, faults = read(f"{line}\ngood value=1")
    assert (batch.keys, faults.count) == ([series_key("good", {})], 1)


def test_counters_are_known_by_prometheus_names_and_sizes_are_not_taken_for_them():
    body = "mem total=8i\nqueue count=3i\nweb hits_total=9i\njobs_total value=1\nfaults counter=2\nwait sum=1,count=2"
    assert counters(read(body)) == {"web_hits_total", "jobs_total", "faults_counter", "wait_sum", "wait_count"}
