"""What every format yields, and the limits that all of them keep."""

from array import array
from collections.abc import Container, Mapping
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np
import pydantic_core

from offbeat.errors import OffbeatError
from offbeat.ingest.batch import Batch, series_key
from offbeat.units import FAR_FUTURE, FAR_PAST

MOST_BODY_BYTES = 32 * 2**20
MOST_SAMPLES = 1_000_000
MOST_LABELS = 128
# Labels are sent once for many samples, but each rejected sample is stored with its own.
MOST_NAME_BYTES = 128 * 2**20
MOST_JSON_VALUES = 5_000_000
MOST_PROTOBUF_PARTS = 4_000_000
MOST_FAULTS_KEPT = 1000


class TooLargeError(OffbeatError):
    """The request is past a limit, and none of it is stored."""

    def __init__(self, limit: str) -> None:
        super().__init__(f"a request may hold at most {limit}; send smaller ones")


class Fault(NamedTuple):
    metric: str | None
    reason: str


@dataclass
class Faults:
    """The samples that could not be read. They never stop the rest."""

    count: int = 0
    first: list[Fault] = field(default_factory=list)

    def add(self, metric: str | None, reason: str, samples: int = 1) -> None:
        self.count += samples
        if self.count > MOST_SAMPLES:
            raise TooLargeError(f"{MOST_SAMPLES:,} samples")
        if samples and len(self.first) < MOST_FAULTS_KEPT:
            self.first.append(Fault(metric and metric[:200].replace("\0", "\ufffd"), reason))


class Decoded(NamedTuple):
    batch: Batch
    faults: Faults


class Collector:
    """For the formats that are read a sample at a time."""

    def __init__(self) -> None:
        self.faults = Faults()
        self._keys: list[bytes] = []
        self._times = array("q")
        self._values = array("d")
        self._name_bytes = 0

    def add(self, key: bytes, time: int, value: float) -> None:
        self._keys.append(key)
        # The store turns away any time near these bounds, with its reason.
        self._times.append(time if FAR_PAST < time < FAR_FUTURE else FAR_PAST if time < 0 else FAR_FUTURE)
        self._values.append(value)
        self._count(len(key))

    def refuse(self, metric: str, reason: str, name_bytes: int) -> None:
        """A name that can't be stored has taken as long to put together as one that can."""
        self.faults.add(metric, reason)
        self._count(name_bytes)

    def _count(self, name_bytes: int) -> None:
        self._name_bytes += name_bytes
        require_modest_samples(len(self._keys), self._name_bytes)

    def finish(self, counters: Container[bytes] = ()) -> Decoded:
        places: dict[bytes, int] = {}
        key_index = np.array([places.setdefault(key, len(places)) for key in self._keys], np.intp)
        times, values = np.frombuffer(self._times, np.int64), np.frombuffer(self._values, np.float64)
        found = frozenset(key for key in places if key in counters)
        return Decoded(Batch(list(places), key_index, times, values, found), self.faults)


def require_modest_samples(samples: int, name_bytes: int) -> None:
    if name_bytes > MOST_NAME_BYTES or samples > MOST_SAMPLES:
        raise TooLargeError(f"{MOST_SAMPLES:,} samples, whose metrics and labels take {MOST_NAME_BYTES >> 20} MiB")


def checked_key(metric: str, labels: Mapping[str, str]) -> bytes:
    if len(labels) > MOST_LABELS:
        raise OffbeatError(f"metric {metric[:40]!r} has {len(labels)} labels; the limit is {MOST_LABELS}")
    return series_key(metric, labels)


def require_modest_json(body: bytes) -> None:
    """Parsed, a value of two bytes takes thirty times as much."""
    if len(body) > MOST_JSON_VALUES and sum(map(body.count, b",[{\n")) > MOST_JSON_VALUES:
        raise TooLargeError(f"{MOST_JSON_VALUES:,} JSON values")


def parse_json(text: bytes) -> Any:
    """It takes the NaN and Infinity that Python's own encoder writes, and stops at 200 levels of nesting."""
    try:
        return pydantic_core.from_json(text)
    except ValueError as error:
        raise OffbeatError(f"not valid JSON: {error}") from error
