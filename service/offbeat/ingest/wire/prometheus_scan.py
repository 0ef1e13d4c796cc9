"""One compiled pass over a remote write request: samples to arrays, and each series' labels as a span of bytes."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from offbeat.compiling import entry_point, step
from offbeat.errors import OffbeatError
from offbeat.ingest.wire.decoded import MOST_SAMPLES, TooLargeError
from offbeat.units import FAR_FUTURE

Bytes = NDArray[np.uint8]
Integers = NDArray[np.int64]

# A tag is a field's number times 8, plus its wire type.
_VARINT, _FIXED_64, _SIZED, _FIXED_32 = 0, 1, 2, 5
_SERIES, _METADATA = 1 << 3 | _SIZED, 3 << 3 | _SIZED
_LABEL, _SAMPLE, _HISTOGRAM = 1 << 3 | _SIZED, 2 << 3 | _SIZED, 4 << 3 | _SIZED
_VALUE, _TIMESTAMP = 1 << 3 | _FIXED_64, 2 << 3 | _VARINT

_MALFORMED, _FULL = -1, -2
_MOST_MILLISECONDS = FAR_FUTURE // 1000


class Scan(NamedTuple):
    label_starts: Integers  # These two hold an entry for each series that has samples,
    label_ends: Integers
    series_index: Integers  # and these three one for each sample.
    times: Integers
    values: NDArray[np.float64]
    native_histograms: int
    has_metadata: bool


def scan(body: bytes) -> Scan:
    # A sample takes two bytes at least. The pages that are not reached cost nothing.
    columns = np.empty((5, min(len(body) // 2, MOST_SAMPLES)), np.int64)
    series, samples, histograms, metadata = _scan(np.frombuffer(body, np.uint8), columns)
    if series == _FULL:
        raise TooLargeError(f"{MOST_SAMPLES:,} samples")
    if series == _MALFORMED:
        raise OffbeatError("not a valid protobuf WriteRequest")
    starts, ends = columns[:2, :series]
    index, times, bits = columns[2:, :samples].copy()
    return Scan(starts, ends, index, times, bits.view(np.float64), histograms, metadata > 0)


@step
def _varint(body: Bytes, at: int, end: int) -> tuple[int, int]:
    """Its number, and the place after it, which is past `end` if it is cut off."""
    number = shift = 0
    while at < end and shift < 64:
        byte = int(np.int64(body[np.uint64(at)]))
        number |= (byte & 0x7F) << shift
        at += 1
        if byte < 0x80:
            return number, at
        shift += 7
    return 0, end + 1


@step
def _field(body: Bytes, at: int, end: int) -> tuple[int, int, int]:
    """Its tag, where its content starts, and where it ends. Nothing else keeps reads inside the body."""
    tag, start = _varint(body, at, end)
    wire_type, stop = tag & 7, end + 1
    if wire_type == _SIZED:
        size, start = _varint(body, start, end)
        if 0 <= size <= end:
            stop = start + size
    elif wire_type == _VARINT:
        stop = _varint(body, start, end)[1]
    elif wire_type == _FIXED_64:
        stop = start + 8
    elif wire_type == _FIXED_32:
        stop = start + 4
    return (tag, start, stop) if tag >= 8 and stop <= end else (_MALFORMED, end, end)


@step
def _sample(body: Bytes, at: int, end: int) -> tuple[bool, int, int]:
    """Whether it is well formed, its time, and its value as bits: a stale marker is one NaN among many."""
    milliseconds = bits = 0
    while at < end:
        tag, start, at = _field(body, at, end)
        if tag == _VALUE:
            for place in range(at - 1, start - 1, -1):
                bits = bits << 8 | int(np.int64(body[np.uint64(place)]))
        elif tag == _TIMESTAMP:
            milliseconds = _varint(body, start, at)[0]
        elif tag == _MALFORMED:
            return False, 0, 0
    return True, min(max(milliseconds, -_MOST_MILLISECONDS), _MOST_MILLISECONDS) * 1000, bits


@entry_point
def _scan(body: Bytes, columns: Integers) -> tuple[int, int, int, int]:
    """Fills the five arrays of a Scan, and counts series, samples, native histograms and metadata."""
    series = samples = histograms = metadata = series_end = 0
    while series_end < len(body):
        tag, at, series_end = _field(body, series_end, len(body))
        if tag == _METADATA:
            metadata += 1
        labels_start = labels_end = 0
        first_sample = samples
        in_series = tag == _SERIES
        while in_series and at < series_end:
            tag, start, stop = _field(body, at, series_end)
            if tag == _LABEL:
                labels_start, labels_end = labels_start or at, stop
            elif tag == _HISTOGRAM:
                histograms += 1
            elif tag == _SAMPLE:
                is_valid, time, bits = _sample(body, start, stop)
                if not is_valid or samples == columns.shape[1]:
                    return _FULL if is_valid else _MALFORMED, 0, 0, 0
                columns[2, samples], columns[3, samples], columns[4, samples] = series, time, bits
                samples += 1
            at = stop
        if tag == _MALFORMED:
            return _MALFORMED, 0, 0, 0
        if samples > first_sample:
            columns[0, series], columns[1, series] = labels_start, labels_end
            series += 1
    return series, samples, histograms, metadata
