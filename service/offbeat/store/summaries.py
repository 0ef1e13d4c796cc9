"""Day summaries as they are stored: field by field and compressed, which takes a fifth of the space."""

from collections.abc import Iterable

import cramjam
import numpy as np

from offbeat.detect.summary import SLOT
from offbeat.runs import runs
from offbeat.store import binary
from offbeat.store.binary import Records
from offbeat.units import DAY, day_start

_WORDS = SLOT.itemsize // 8
_TIME, _VALUE, _MEAN = (SLOT.fields[name][1] // 8 for name in ("time", "value", "mean"))  # type: ignore[index]


def encode_summaries(series_id: int, slots: Records) -> bytes:
    """Rows of `day_summaries`, for COPY."""
    return b"".join(_encode_day(series_id, slots[day]) for day in runs(slots["time"] // DAY))


def _encode_day(series_id: int, slots: Records) -> bytes:
    words = slots.view(np.int64).reshape(-1, _WORDS).T.copy()
    words[_TIME, 1:] = np.diff(words[_TIME])
    words[_MEAN] ^= words[_VALUE]  # Zero where a slot has one sample.
    packed = bytes(cramjam.zstd.compress(words.tobytes(), level=1))
    return binary.encode_row(binary.int8(series_id), binary.timestamp(day_start(slots["time"][0])), packed)


def decode_summaries(packed_days: Iterable[bytes]) -> Records:
    days = [np.zeros((_WORDS, 0), np.int64)]
    for packed in packed_days:
        days.append(np.frombuffer(bytes(cramjam.zstd.decompress(packed)), np.int64).reshape(_WORDS, -1).copy())
        days[-1][_TIME].cumsum(out=days[-1][_TIME])
    words = np.hstack(days)
    words[_MEAN] ^= words[_VALUE]
    return words.T.copy().view(SLOT).ravel()
