"""Prometheus remote write 1.0."""

import numpy as np

from offbeat.errors import OffbeatError
from offbeat.ingest.batch import Batch
from offbeat.ingest.wire.decoded import Decoded, Faults, checked_key
from offbeat.ingest.wire.known_series import KnownSeries
from offbeat.ingest.wire.messages import TimeSeries, WriteRequest, parse_message
from offbeat.ingest.wire.prometheus_scan import Scan, scan
from offbeat.selectors import METRIC_LABEL

# By MetricMetadata's type: the suffixes of a family's series, and whether those are counters.
_TYPES = {
    1: (("", "_total"), True),  # counter
    2: (("",), False),  # gauge
    3: (("_count", "_sum", "_bucket"), True),  # histogram
    4: (("_count", "_sum", "_bucket"), False),  # gauge histogram
    5: (("_count", "_sum"), True),  # summary
}
_MOST_SPELLING_BYTES = 16_384  # Far past any series that can be stored.


class RemoteWriteReader:
    """It remembers series and types from one request to the next, so it serves one thread at a time."""

    def __init__(self) -> None:
        self._known: KnownSeries[bytes] = KnownSeries()

    def read(self, body: bytes) -> Decoded:
        self._known.make_room()
        found, faults = scan(body), Faults()
        if found.has_metadata:
            self._read_types(body)
        faults.add(None, "native histograms are not supported", found.native_histograms)
        spans = list(zip(found.label_starts.tolist(), found.label_ends.tolist(), strict=True))
        known = self._known.keys.get
        keys = [known(body[start:end], b"") for start, end in spans]
        if not all(keys):
            sample_counts = np.bincount(found.series_index).tolist()
            for place, (start, end) in enumerate(spans):
                keys[place] = keys[place] or self._name(body[start:end], sample_counts[place], faults)
        return Decoded(self._batch(keys, found), faults)

    def _read_types(self, body: bytes) -> None:
        for metadata in parse_message(WriteRequest, body).metadata:
            suffixes, is_counter = _TYPES.get(metadata.type, ((), False))
            for suffix in suffixes:
                self._known.declare(metadata.family.decode(errors="replace") + suffix, is_counter)

    def _name(self, spelling: bytes, samples: int, faults: Faults) -> bytes:
        """The series' key, which is empty if it can't have one."""
        if key := self._known.keys.get(spelling):
            return key
        metric = None
        try:
            labels = _labels(spelling)
            metric = labels.pop(METRIC_LABEL, "")
            key = checked_key(metric, labels)
        except OffbeatError as error:
            faults.add(metric, str(error), samples)
            return b""
        self._known.add(spelling, key, metric)
        return key

    def _batch(self, keys: list[bytes], found: Scan) -> Batch:
        index, times, values = found.series_index, found.times, found.values
        if not all(keys):
            is_named = np.array([bool(key) for key in keys])
            kept = is_named[index]
            keys = [key for key in keys if key]
            index, times, values = (np.cumsum(is_named) - 1)[index[kept]], times[kept], values[kept]
        return Batch(keys, index, times, values, frozenset(self._known.counters.intersection(keys)))


def _labels(spelling: bytes) -> dict[str, str]:
    if len(spelling) > _MOST_SPELLING_BYTES:
        raise OffbeatError(f"a series' labels take {len(spelling)} bytes")
    try:
        # To Prometheus, an empty label is no label.
        pairs = [(x.name.decode(), x.value.decode()) for x in parse_message(TimeSeries, spelling).labels if x.value]
    except UnicodeDecodeError as error:
        raise OffbeatError("a label is not UTF-8") from error
    if len(labels := dict(pairs)) < len(pairs):
        raise OffbeatError("a series has the same label twice")
    return labels
