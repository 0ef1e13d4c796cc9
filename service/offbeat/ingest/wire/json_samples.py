"""offbeat's own format: `{metric, labels, time, value}`, in a JSON array or one a line."""

import codecs
import json
import math
import re
from collections.abc import Iterator
from datetime import datetime
from typing import Any
from zoneinfo import ZoneInfo

from offbeat.errors import OffbeatError
from offbeat.ingest.wire.decoded import Collector, Decoded, checked_key, parse_json, require_modest_json
from offbeat.units import EPOCH_UNITS, SECOND, epoch_unit, to_micros

_FIELDS = {"metric", "labels", "time", "value"}
# Longer than a date such as 20240131. As ISO 8601, "1701011200123" would pass for a day in 1701.
_QUOTED_EPOCH = re.compile(r"[0-9]{9,}(\.[0-9]+)?")


def read_json(body: bytes, timezone: str, now: int) -> Decoded:
    """An array of samples, or a single one."""
    require_modest_json(body)
    document = parse_json(body.removeprefix(codecs.BOM_UTF8))
    if not isinstance(document, list | dict):
        raise OffbeatError("expected an array of {metric, labels, time, value}")
    reader = _Reader(timezone, now)
    for number, sample in enumerate(document if isinstance(document, list) else [document], 1):
        reader.read(sample, "sample", number)
    return reader.collector.finish()


def read_ndjson(body: bytes, timezone: str, now: int) -> Decoded:
    require_modest_json(body)
    reader = _Reader(timezone, now)
    for number, line in _lines(body):
        try:
            sample = parse_json(line)
        except OffbeatError:
            reader.collector.faults.add(None, f"line {number}: not valid JSON")
        else:
            reader.read(sample, "line", number)
    return reader.collector.finish()


def _lines(body: bytes) -> Iterator[tuple[int, bytes]]:
    lines = enumerate(body.removeprefix(codecs.BOM_UTF8).split(b"\n"), 1)
    return ((number, line) for number, line in lines if line.strip())


class _Reader:
    def __init__(self, timezone: str, now: int) -> None:
        self.collector = Collector()
        self._zone = ZoneInfo(timezone)
        self._now = now

    def read(self, sample: Any, noun: str, number: int) -> None:
        metric = sample.get("metric") if isinstance(sample, dict) else None
        try:
            _require_known_fields(sample)
            if not isinstance(metric, str):
                raise OffbeatError("metric is missing" if metric is None else "metric is not text")
            key = checked_key(metric, _labels(sample.get("labels")))
            time, value = self._time(sample.get("time")), _value(sample.get("value"))
        except OffbeatError as error:
            self.collector.faults.add(metric if isinstance(metric, str) else None, f"{noun} {number}: {error}")
        else:
            self.collector.add(key, time, value)

    def _time(self, time: object) -> int:
        if time is None:
            return self._now
        try:
            if isinstance(time, str) and _QUOTED_EPOCH.fullmatch(time):
                return _from_epoch(float(time) if "." in time else int(time))
            if isinstance(time, str):
                moment = datetime.fromisoformat(time)
                return to_micros(moment if moment.tzinfo else moment.replace(tzinfo=self._zone))
            if isinstance(time, int | float) and not isinstance(time, bool):
                return _from_epoch(time)
        except (ValueError, OverflowError):
            pass
        raise OffbeatError(f"time {_shown(time)} is neither ISO 8601 nor a Unix time")


def _require_known_fields(sample: object) -> None:
    if not isinstance(sample, dict):
        raise OffbeatError("expected an object with metric, labels, time and value")
    if not _FIELDS.issuperset(sample):  # Else a sample with a `timestamp` would pass, and be dated now.
        raise OffbeatError(f"unknown key {_shown(min(sample.keys() - _FIELDS))}; use metric, labels, time and value")


def _labels(labels: object) -> dict[str, str]:
    if labels is None:
        return {}
    if not isinstance(labels, dict):
        raise OffbeatError("labels are not an object")
    return {name: x if isinstance(x, str) else _label_text(name, x) for name, x in labels.items() if x is not None}


def _label_text(name: str, value: object) -> str:
    if isinstance(value, list | dict):
        raise OffbeatError(f"label {_shown(name)} is nested; expected text, a number or a boolean")
    return json.dumps(value)


def _value(value: Any) -> float:
    if value is None:
        raise OffbeatError("value is missing")
    try:
        return float(value)
    except OverflowError:
        return math.inf
    except (TypeError, ValueError) as error:
        raise OffbeatError(f"value {_shown(value)} is not a number") from error


def _from_epoch(time: float) -> int:
    """
    >>> {_from_epoch(time) for time in (1700000000.25, 1700000000250, 1700000000250000, 1700000000250000999)}
    {1700000000250000}
    """
    unit = epoch_unit(time)
    return int(time // 1000) if unit == "ns" else round(time * (SECOND // EPOCH_UNITS[unit]))


def _shown(value: object) -> str:
    return repr(value)[:60]
