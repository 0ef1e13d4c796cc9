"""Prometheus remote write 1.0."""

import numpy as np

from offbeat.errors import OffbeatError
from offbeat.ingest.batch import MAX_KEY_BYTES, STALE_BITS, Batch
from offbeat.ingest.wire.counters import Counters
from offbeat.ingest.wire.decoded import MOST_NAME_BYTES, Decoded, Faults, checked_key, require_modest_samples
from offbeat.ingest.wire.messages import TimeSeries, WriteRequest, parse_message
from offbeat.ingest.wire.prometheus_scan import Scan, scan
from offbeat.ingest.wire.spellings import Spellings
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
        self._spellings = Spellings()
        self._counters = Counters()

    def read(self, body: bytes) -> Decoded:
        if self._counters.forget_if_full():
            self._spellings = Spellings()
        found, faults = scan(body), Faults()
        if found.has_metadata:
            self._read_types(body)
        faults.add(None, "native histograms are not supported", found.native_histograms)
        keys = self._spellings.find(body, found.label_starts, found.label_ends)
        if not all(keys):
            keys, found = self._with_new_series(body, keys, found, faults)
        if len(found.times) * MAX_KEY_BYTES > MOST_NAME_BYTES:  # A usual request is too small to be worth the sum.
            require_modest_samples(len(found.times), int(np.fromiter(map(len, keys), int)[found.series_index].sum()))
        _end_idle_quantiles(keys, found)
        counters = frozenset(self._counters.keys.intersection(keys))
        return Decoded(Batch(keys, found.series_index, found.times, found.values, counters), faults)

    def _read_types(self, body: bytes) -> None:
        for metadata in parse_message(WriteRequest, body).metadata:
            suffixes, is_counter = _TYPES.get(metadata.type, ((), False))
            for suffix in suffixes:
                self._counters.declare(metadata.family.decode(errors="replace") + suffix, is_counter)

    def _with_new_series(self, body: bytes, keys: list[bytes], found: Scan, faults: Faults) -> tuple[list[bytes], Scan]:
        """Fills in the keys that are empty, and leaves out the series that can't have one."""
        sample_counts = np.bincount(found.series_index).tolist()
        new: dict[bytes, bytes] = {}
        for place in [place for place, key in enumerate(keys) if not key]:
            spelling = body[found.label_starts[place] : found.label_ends[place]]
            if key := new.get(spelling) or self._name(spelling, sample_counts[place], faults):
                keys[place] = new[spelling] = key
        self._spellings.add(new)
        is_named = np.array([bool(key) for key in keys])
        kept = is_named[found.series_index]
        index = (np.cumsum(is_named) - 1)[found.series_index[kept]]
        named = found._replace(series_index=index, times=found.times[kept], values=found.values[kept])
        return [key for key in keys if key], named

    def _name(self, spelling: bytes, samples: int, faults: Faults) -> bytes | None:
        metric = None
        try:
            labels = _labels(spelling)
            metric = labels.pop(METRIC_LABEL, "")
            key = checked_key(metric, labels)
        except OffbeatError as error:
            faults.add(metric, str(error), samples)
            return None
        self._counters.note(key, metric)
        return key


def _end_idle_quantiles(keys: list[bytes], found: Scan) -> None:
    """A summary says NaN while it has seen nothing lately. That is no bad value, and no sign of missing data."""
    places = np.flatnonzero(np.isnan(found.values))
    is_quantile = np.array([b'"quantile": ' in keys[index] for index in found.series_index[places].tolist()], bool)
    found.values.view(np.int64)[places[is_quantile]] = STALE_BITS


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
