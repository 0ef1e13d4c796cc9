"""Each parser that offbeat has of its own, what must hold for any input, and some valid inputs to start from.

A target may raise OffbeatError, with one line. Anything else is a fault.
"""

import gzip
import json
import tempfile
from argparse import Namespace
from contextlib import nullcontext, suppress
from datetime import UTC
from pathlib import Path
from types import SimpleNamespace
from urllib.parse import parse_qsl
from zoneinfo import ZoneInfo

import numpy as np
from google.protobuf import json_format
from starlette.requests import Request

from offbeat.alerts.silences import parse_window
from offbeat.cli.time_range import time_range
from offbeat.errors import OffbeatError
from offbeat.ingest.batch import MAX_KEY_BYTES
from offbeat.ingest.files import FileOptions, read_file
from offbeat.ingest.files.dates import parse_date
from offbeat.ingest.sources import open_reader
from offbeat.ingest.sources.time_columns import time_column
from offbeat.ingest.wire import json_samples, otlp
from offbeat.ingest.wire.compression import decompress
from offbeat.ingest.wire.influx import LineProtocolReader
from offbeat.ingest.wire.prometheus import RemoteWriteReader
from offbeat.selectors import METRIC_LABEL, parse_selector, series_name
from offbeat.settings import Settings, channel_urls, load_settings
from offbeat.settings.sources import read_sources
from offbeat.units import DAY, HOUR, parse_duration, parse_step, to_datetime
from offbeat.web import access
from offbeat.web.pages.windows import asked_for
from tests.push import wire

TARGETS = {}  # By name: the function, its first inputs, and its share of the runs, which is small for a slow one.


def target(*seeds, share=1.0):
    def register(function):
        TARGETS[function.__name__] = function, [s if isinstance(s, bytes) else s.encode() for s in seeds], share
        return function

    return register


def text_of(data):
    return data.decode(errors="surrogateescape")  # As a command's arguments are.


def check_storable(decoded):
    """One name or reason that Postgres refuses would fail a commit that other senders share."""
    batch = decoded.batch
    assert len(batch.key_index) == len(batch.times) == len(batch.values)
    assert all(0 <= index < len(batch.keys) for index in batch.key_index)
    texts = [text or "" for fault in decoded.faults.first for text in fault]
    for key in batch.keys:
        written, _, metric = key.decode().partition("\x01")
        assert metric
        assert len(key) <= MAX_KEY_BYTES
        texts += [metric, *(text for pair in json.loads(written).items() for text in pair)]
    assert b"\0" not in "".join(texts).encode()
    assert all(fault.reason.isprintable() for fault in decoded.faults.first)


@target('orders{country=~"DE|A.+", shop!="te\\u0073t", "a b"!~`\\d{1,3}`}', "{'a\\n', x=''}", "up")
def selector(data):
    parse_selector(text_of(data)).matches("orders", {"country": "DE"})


@target("orders\0country\0DE", 'a b\0"\\\0\x1b\u2028\U000e0001')
def name(data):
    metric, *rest = data.decode(errors="replace").split("\0")
    labels = dict(zip(rest[::2], rest[1::2], strict=False))
    if metric and METRIC_LABEL not in labels and len(labels) <= 128:
        written = series_name(metric, labels)
        assert written.isprintable()
        try:
            assert parse_selector(written).matches(metric, labels)
        except OffbeatError as error:
            raise AssertionError(f"a series' own name is refused: {error}") from error


@target("1h30m", "1.5 d", "3mo", "9" * 300 + "s")
def duration(data):
    for parse in (parse_duration, lambda text: parse_step(text).micros):
        with suppress(ValueError):
            assert 0 <= parse(text_of(data)) <= 36_500 * DAY


@target("day 02:00-03:30", "fri-sun, tue 23:00-24:00")
def window(data):
    found = parse_window(text_of(data))
    assert found.weekdays
    assert found.opens < found.closes


@target("2026-03-02", "2 March 2026", "03/02/26", "2026-W05", "Q1 2026", "Mon, Mar 2nd 2026", "20260302")
def date(data):
    for order in (None, "day-first", "month-first"):
        parse_date(data.decode(errors="replace"), order)


@target('cpu\\ x,host=a\\,b,r=eu value=1.5,n=2i,up=t,s="a\\"\nb" 1700000000000000000\n# note\nm counter=-1e3\r\n')
def influx(data):
    check_storable(LineProtocolReader().read(data, "ns", 0))


SAMPLES = [
    '{"metric": "m", "labels": {"a": "\\u00e9", "n": 1.5, "x": null}, "time": "2026-01-05T12:00:00+01:00", "value": 1}',
    '{"metric": "m", "time": 1700000000.25, "value": "NaN"}',
    '{"metric": "m", "time": "1700000000250", "value": true}',
]


@target(f"[{','.join(SAMPLES)}]", *SAMPLES)
def json_array(data):
    check_storable(json_samples.read_json(data, "Europe/Berlin", 0))


@target("\n".join(SAMPLES))
def json_lines(data):
    check_storable(json_samples.read_ndjson(data, "Europe/Berlin", 0))


@target(wire.series("a_total", (1, 2.5), (-1, wire.STALE), job="x") + wire.series("b", (0, 0)) + wire.metadata("a", 1))
def remote_write(data):
    reader = RemoteWriteReader()
    check_storable(first := reader.read(data))
    assert reader.read(data).batch.keys == first.batch.keys  # Now from memory.


ATTRIBUTES = [{"key": "k", "value": {"arrayValue": {"values": [{"intValue": "1"}, {"bytesValue": "AA=="}]}}}]
POINT = {"attributes": ATTRIBUTES, "startTimeUnixNano": "1000", "timeUnixNano": "5000"}
METRICS = [
    {"name": "s", "sum": {"isMonotonic": True, "aggregationTemporality": 2, "dataPoints": [POINT | {"asDouble": 1.5}]}},
    {"name": "h", "histogram": {"dataPoints": [POINT | {"count": "2", "sum": 3}, POINT | {"flags": 1}]}},
]
SCOPE = {"scope": {"name": "lib"}, "metrics": METRICS}
OTLP = {"resourceMetrics": [{"resource": {"attributes": ATTRIBUTES}, "scopeMetrics": [SCOPE]}]}


@target(json.dumps(OTLP), share=0.5)
def otlp_json(data):
    check_storable(otlp.OtlpReader().read_json(data))


@target(json_format.ParseDict(OTLP, otlp.ExportMetricsServiceRequest()).SerializeToString())
def otlp_protobuf(data):
    check_storable(otlp.OtlpReader().read_protobuf(data))


@target(b"g" + gzip.compress(b"m value=1" * 9, mtime=0), b"s" + wire.snappy(b"m value=1" * 9), share=0.2)
def compressed(data):
    decompress(data[1:], "gzip" if data[:1] == b"g" else "snappy")


@target(
    "smtp://u:p%40@h:587?from=a@b.c&to=d@e.f,g@h.i&starttls=false",
    "pagerduty+https://key@[::1]:1/x",
    "alertmanager+http://h:9093",
    "pagerduty://key",
    share=0.1,
)
def channel_url(data):
    channel_urls.read_channel_url(text_of(data))


@target("2026-01-31", "2026-01-31T08:00:00.5+01:00", "7d", share=0.5)
def time_option(data):
    since, until = time_range(Namespace(since=None, until=text_of(data)), ZoneInfo("Pacific/Chatham"))
    assert since <= until


@target("2026-01-31", "2026-01-31 08:00:00+01:00", "1700000000250.5", share=0.5)
def source_time(data):
    cell = text_of(data)
    with suppress(ValueError):
        cell = float(cell)
    assert abs(time_column("at", cell, ZoneInfo("Pacific/Chatham"), UTC).micros(cell)) < 2**63


@target("from=1700000000000&to=1700000060000", "range=7d", share=0.5)
def chart_address(data):
    series = SimpleNamespace(first_time=0, last_time=DAY, step_micros=None)
    window = asked_for(dict(parse_qsl(data.decode("latin-1"))), series)
    assert to_datetime(window.since) < to_datetime(window.until)


@target("u=a&p=b\nBasic YTpi\n[::1]:8470\nhttp://localhost", "\nToken a:b\nlocalhost\nnull\nsame-site", share=0.5)
def request_head(data):
    query, *values = data.split(b"\n")
    headers = list(zip((b"authorization", b"host", b"origin", b"sec-fetch-site"), values, strict=False))
    scope = {"type": "http", "method": "POST", "path": "/write", "query_string": query, "headers": headers}
    assert access._refusal(Request(scope), Settings(token="never guessed")).status_code == 401
    access._refusal(Request(scope), Settings())


RESULTS = [{"metric": {"__name__": "up", "job": "a"}, "values": [[0, "1.5"], [3600, "NaN"], [7200, "2"]]}, {}]
[PROMQL] = read_sources([{"metric": "m", "url": "http://h", "promql": "up", "step": "1h", "gaps": "zero"}])


@target(json.dumps({"status": "success", "data": {"result": RESULTS}, "warnings": ["PromQL: a"]}), share=0.5)
def promql_answer(data):
    reader = open_reader(PROMQL, "UTC")
    reader._client, reader._post = nullcontext, lambda *_: (200, data)
    for samples in reader.read(0, 3 * HOUR, {}).values():
        assert (np.diff(samples.times) > 0).all()


def in_a_file(ending, data, read):
    with tempfile.TemporaryDirectory() as folder:
        (path := Path(folder, f"input.{ending}")).write_bytes(data)
        return read(path)


@target(
    'timezone = "Europe/Berlin"\nport = 80\npublic_url = "http://h/${A}"\n'
    '[[notify]]\nurl = "http://h"\nmatch = "a"\nbudget = 3\nrepeat = "4h"\ngroup_by = ["a"]\nseverity = "info"',
    '[[rule]]\nmatch = \'{a=~"b"}\'\ndirection = "up"\nsensitivity = "low"\nmax = 1e3\nmin = 0\nmin_change = "5%"\n'
    'for = "5m"\nforecast = "1d"\naggregate = "sum"\nstep = "1h"\nholidays = "DE"\ncounter = true\nno_data = "1h"',
    '[[source]]\nmetric = "o"\nurl = "postgresql://h/d"\ntable = "s.t"\ntime = "at"\nvalue = "count(*)"\n'
    'by = ["c"]\nstep = "1h"\nlabels = {a = "b"}',
    share=0.2,
)
def settings(data):
    in_a_file("toml", data, lambda path: load_settings({"config": path}, {"A": "a"}))


def check_file(ending, data, **given):
    options = FileOptions(timezone="Europe/Berlin", **given)
    for series in in_a_file(ending, data, lambda path: read_file(path, options)):
        assert (np.diff(series.times) > 0).all()
        assert np.isfinite(series.values).all()
        assert "/" not in series.name


@target(
    'timestamp,host,value\n2026-01-01T00:00:00Z,a,1.5\n2026-01-01 01:00+01:00,"b,c",-2e3\n',
    "Datum;Zeit;Umsatz;Rate\n31.12.2025;23:30;1.234,5 €;5%\n01.01.2026;00:30;(2);\n",
    'timestamp,metric,labels,value\n1700000000,m,"{""a"": ""b""}",1\n1700000060000,m,{},3\n',
    "year\tmonth\tsales\n2025\t1\t3\n2025\t2\t4\n",
    "1\n2\n3\n",
    share=0.02,
)
def csv_file(data):
    check_file("csv", data)


@target(f"[{SAMPLES[0]}]", f"{SAMPLES[0]}\n{SAMPLES[0]}", '[{"time": 1700000000, "v": "1,5"}]', share=0.02)
def json_file(data):
    check_file("json", data)


@target("%d/%b/%Y:%H:%M:%S.%f %z\n31/Jan/2026:08:00:00.5 +0100", "excel\n45000.5", "%Y%m%d%H\n2026013108", share=0.02)
def time_format(data):
    pattern, _, cell = data.partition(b"\n")
    check_file("csv", b"time,value\n%b,1\n" % cell, time_format=text_of(pattern))
