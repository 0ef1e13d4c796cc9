"""OpenTelemetry's metrics, as protobuf or JSON. A histogram or summary gives its `_count` and its `_sum`."""

import hashlib
import json
import struct
import warnings
from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple

from google.protobuf import json_format
from opentelemetry.proto.collector.metrics.v1.metrics_service_pb2 import ExportMetricsServiceRequest
from opentelemetry.proto.common.v1.common_pb2 import AnyValue, InstrumentationScope, KeyValue
from opentelemetry.proto.metrics.v1 import metrics_pb2

from offbeat.errors import OffbeatError
from offbeat.ingest.batch import STALE_BITS
from offbeat.ingest.wire.decoded import MOST_LABELS, Collector, Decoded, checked_key, parse_json, require_modest_json
from offbeat.ingest.wire.messages import parse_message

_MOST_LABEL_CHARACTERS = 200
_MOST_COUNTER_BYTES = 2**29
_BYTES_A_COUNTER = 250
_STALE: float = struct.unpack("<d", STALE_BITS.to_bytes(8, "little"))[0]

# A sender's `true` for a number is nothing that the log's reader could act on.
warnings.filterwarnings("ignore", "Bool value", FutureWarning, json_format.__name__)


class _Reading(NamedTuple):
    """A counter's latest."""

    start: int
    time: int
    value: float
    hides_reset: bool


class OtlpReader:
    """It remembers counters from one request to the next, so it serves one thread at a time."""

    def __init__(self) -> None:
        self._readings: dict[bytes, _Reading] = {}
        self._bytes = 0

    def read_protobuf(self, body: bytes) -> Decoded:
        return self._read(parse_message(ExportMetricsServiceRequest, body))

    def read_json(self, body: bytes) -> Decoded:
        require_modest_json(body)
        if not isinstance(document := parse_json(body or b"{}"), dict):
            raise OffbeatError("expected an object with resourceMetrics")
        try:
            request = json_format.ParseDict(document, ExportMetricsServiceRequest(), ignore_unknown_fields=True)
        except (json_format.ParseError, OverflowError) as error:
            raise OffbeatError(f"not valid OTLP: {str(error).splitlines()[0][-200:]}") from error
        return self._read(request)

    def _read(self, request: ExportMetricsServiceRequest) -> Decoded:
        if self._bytes > _MOST_COUNTER_BYTES:
            self._readings, self._bytes = {}, 0
        collector, counters = Collector(), set[bytes]()
        for metric, shared in _metrics(request):
            if not (kind := metric.WhichOneof("data")):
                continue
            data = getattr(metric, kind)
            counts_up = _counts_up(kind, data)
            for point in data.data_points:
                try:
                    samples = _samples(metric.name, point, shared)
                except OffbeatError as error:
                    collector.refuse(metric.name, str(error), sum(map(len, [metric.name, *shared, *shared.values()])))
                    continue
                start, time = point.start_time_unix_nano // 1000, point.time_unix_nano // 1000
                for key, value in samples:
                    if counts_up:
                        counters.add(key)
                        if self._hides_reset(key, start, time, value):
                            collector.add(key, start, 0.0)
                    collector.add(key, time, value)
        return collector.finish(counters)

    def _hides_reset(self, key: bytes, start: int, time: int, value: float) -> bool:
        """Whether a counter began again and has already passed its old value, so that only a zero can show it."""
        last = self._readings.get(key)
        if last is None:
            self._bytes += len(key) + _BYTES_A_COUNTER
        elif time <= last.time:
            return time == last.time and last.hides_reset  # A retry gets the same samples.
        is_hidden = last is not None and last.start and last.time < start < time and 0 < last.value <= value
        self._readings[key] = _Reading(start, time, value, bool(is_hidden))
        return bool(is_hidden)


def _metrics(request: ExportMetricsServiceRequest) -> Iterator[tuple[metrics_pb2.Metric, dict[str, str]]]:
    """Each with the labels of its resource and scope."""
    for of_resource in request.resource_metrics:
        resource = _labels(of_resource.resource.attributes)
        for of_scope in of_resource.scope_metrics:
            shared = resource | _scope_labels(of_scope.scope)
            for metric in of_scope.metrics:
                yield metric, shared


def _counts_up(kind: str, data: Any) -> bool:
    if kind in ("gauge", "summary"):
        return kind == "summary"
    is_cumulative: bool = data.aggregation_temporality == metrics_pb2.AGGREGATION_TEMPORALITY_CUMULATIVE
    return is_cumulative and (kind != "sum" or data.is_monotonic)


def _samples(name: str, point: Any, shared: dict[str, str]) -> list[tuple[bytes, float]]:
    if not name or not point.time_unix_nano:
        raise OffbeatError("time is missing" if name else "a metric needs a name")
    own = _labels(point.attributes)
    # Both are part of the series' identity, so neither may replace the other.
    labels = shared | {
        f"resource.{label}": shared[label] for label in own if shared.get(label, own[label]) != own[label]
    }
    return [(checked_key(name + suffix, labels | own), value) for suffix, value in _values(point).items()]


def _values(point: Any) -> dict[str, float]:
    """By the suffix of the metric's name."""
    is_number = isinstance(point, metrics_pb2.NumberDataPoint)
    if point.flags & metrics_pb2.DATA_POINT_FLAGS_NO_RECORDED_VALUE_MASK:  # OTLP's form of a stale marker.
        return dict.fromkeys([""] if is_number else ["_count", "_sum"], _STALE)
    if is_number:
        if not (field := point.WhichOneof("value")):
            raise OffbeatError("value is missing")
        return {"": getattr(point, field)}
    has_sum = isinstance(point, metrics_pb2.SummaryDataPoint) or point.HasField("sum")
    return {"_count": point.count, "_sum": point.sum} if has_sum else {"_count": point.count}


def _scope_labels(scope: InstrumentationScope) -> dict[str, str]:
    parts = _labels(scope.attributes) | {"name": _shortened(scope.name), "version": _shortened(scope.version)}
    return {f"otel.scope.{name}": text for name, text in parts.items() if text}


def _labels(attributes: Iterable[KeyValue]) -> dict[str, str]:
    labels: dict[str, str] = {}
    for attribute in attributes:
        if len(labels) > MOST_LABELS:
            break  # Enough for the series to be refused.
        value = attribute.value
        labels[_shortened(attribute.key)] = _shortened(value.string_value or _text(value))
    return labels


def _text(value: AnyValue) -> str:
    plain = _plain(value)
    return plain if isinstance(plain, str) else json.dumps(plain, ensure_ascii=False, sort_keys=True)


def _plain(value: AnyValue) -> object:
    match kind := value.WhichOneof("value"):
        case "array_value":
            return [_plain(item) for item in value.array_value.values]
        case "kvlist_value":
            return {pair.key: _plain(pair.value) for pair in value.kvlist_value.values}
        case "bytes_value":
            return value.bytes_value.hex()
        case _:
            return getattr(value, kind) if kind else ""


def _shortened(text: str) -> str:
    """Agents attach whole command lines, which would put every series of a service past the limit on its size."""
    if len(text) <= _MOST_LABEL_CHARACTERS:
        return text
    return f"{text[: _MOST_LABEL_CHARACTERS - 17]}…{hashlib.sha256(text.encode()).hexdigest()[:16]}"
