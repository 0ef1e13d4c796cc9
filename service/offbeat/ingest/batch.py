"""The one form that samples take on their way in."""

import json
from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from offbeat.errors import OffbeatError

MAX_KEY_BYTES = 4096
STALE_BITS = 0x7FF0000000000002  # The NaN by which Prometheus says that a series has ended.


@dataclass(frozen=True)
class Batch:
    """Samples of any series, in the order of their arrival."""

    keys: list[bytes]  # See `series_key`. A key may stand here more than once.
    key_index: NDArray[np.intp]  # For each sample, its series' place in `keys`.
    times: NDArray[np.int64]
    values: NDArray[np.float64]  # STALE_BITS marks the end of a series.
    counters: frozenset[bytes] = frozenset()  # The keys that the sender has shown to be counters.

    @classmethod
    def of_series(
        cls, metric: str, labels: Mapping[str, str], times: NDArray[np.int64], values: NDArray[np.float64]
    ) -> "Batch":
        return cls([series_key(metric, labels)], np.zeros(len(times), np.intp), times, values)


def series_key(metric: str, labels: Mapping[str, str]) -> bytes:
    r"""Labels as JSON, a \x01, and the metric. JSON escapes that byte, so the first one always splits the two."""
    key = f"{json.dumps(labels, ensure_ascii=False)}\x01{metric}".encode(errors="replace")
    if not metric:
        raise OffbeatError("a metric needs a name")
    if len(key) > MAX_KEY_BYTES:
        raise OffbeatError(f"metric {metric[:40]!r} and its labels take {len(key)} bytes; the limit is {MAX_KEY_BYTES}")
    if "\0" in "".join([metric, *labels, *labels.values()]):
        raise OffbeatError(f"metric {metric[:40]!r} or one of its labels holds a NUL, which Postgres cannot store")
    return key
