"""Series keys by the bytes that spell them in a request, looked up for a whole request in one compiled call.

A dict does the same, but cutting out and hashing each span in Python was two thirds of the cost of decoding.
"""

import secrets

import numpy as np
from numpy.typing import NDArray

from offbeat.compiling import entry_point, step

Bytes = NDArray[np.uint8]
Integers = NDArray[np.int64]

_MIX = np.uint64(0x9E3779B97F4A7C15)  # 2**64 over the golden ratio.
_BYTE, _WORD, _HALF = np.uint64(1), np.uint64(8), np.uint64(32)


class Spellings:
    """Open addressing, at most half full. Entry 0 stands for every spelling that is not known."""

    def __init__(self) -> None:
        self._text = bytearray()  # All spellings, end to end.
        self._ends = np.zeros(8, np.int64)
        self._keys = np.full(8, b"", object)
        self._count = 1
        self._slots = np.zeros(16, np.int32)
        self._seed = np.uint64(secrets.randbits(64))

    def find(self, body: bytes, starts: Integers, ends: Integers) -> list[bytes]:
        """The key for each span of `body`, or an empty one."""
        entries = np.empty(len(starts), np.int64)
        text, given = np.frombuffer(self._text, np.uint8), np.frombuffer(body, np.uint8)
        _find(self._slots, self._seed, text, self._ends, given, starts, ends, entries)
        keys: list[bytes] = self._keys[entries].tolist()
        return keys

    def add(self, keys: dict[bytes, bytes]) -> None:
        """By their spellings, which must be new."""
        first, count = self._count, self._count + len(keys)
        unplaced = first
        if count > len(self._keys):
            size = 1 << count.bit_length()
            self._ends, self._keys = np.resize(self._ends, size), np.resize(self._keys, size)
            self._slots, unplaced = np.zeros(2 * size, np.int32), 1
        self._ends[first:count] = len(self._text) + np.cumsum([len(spelling) for spelling in keys])
        self._keys[first:count] = np.array(list(keys.values()), object)
        self._text += b"".join(keys)
        self._count = count
        _place(self._slots, self._seed, np.frombuffer(self._text, np.uint8), self._ends[:count], unplaced)


@step
def _word(text: Bytes, at: np.uint64) -> np.uint64:
    """With places that can't be negative, the compiler makes one load of this."""
    word = np.uint64(0)
    for place in range(8):
        word |= np.uint64(text[at + np.uint64(place)]) << np.uint64(8 * place)
    return word


@step
def _hash(seed: np.uint64, text: Bytes, start: int, end: int) -> int:
    mixed, at, stop = seed, np.uint64(start), np.uint64(end)
    while at < stop:
        is_whole = at + _WORD <= stop
        mixed = (mixed ^ (_word(text, at) if is_whole else np.uint64(text[at]))) * _MIX
        mixed ^= mixed >> _HALF
        at += _WORD if is_whole else _BYTE
    return int(np.int64(mixed * _MIX >> _HALF))


@step
def _is_same(one: Bytes, one_start: int, other: Bytes, other_start: int, size: int) -> bool:
    difference = np.uint8(0)
    for place in range(size):
        difference |= one[np.uint64(one_start + place)] ^ other[np.uint64(other_start + place)]
    return bool(difference == 0)


@entry_point
def _place(slots: NDArray[np.int32], seed: np.uint64, text: Bytes, text_ends: Integers, first: int) -> None:
    mask = len(slots) - 1
    for entry in range(first, len(text_ends)):
        slot = _hash(seed, text, text_ends[entry - 1], text_ends[entry]) & mask
        while slots[slot]:
            slot = (slot + 1) & mask
        slots[slot] = entry


@entry_point
def _find(
    slots: NDArray[np.int32],
    seed: np.uint64,
    text: Bytes,
    text_ends: Integers,
    body: Bytes,
    starts: Integers,
    ends: Integers,
    entries: Integers,
) -> None:
    mask = len(slots) - 1
    for span in range(len(starts)):
        start, size = starts[span], ends[span] - starts[span]
        slot = _hash(seed, body, start, start + size) & mask
        while slots[slot]:
            entry = slots[slot]
            known_start = text_ends[entry - 1]
            if text_ends[entry] - known_start == size and _is_same(text, known_start, body, start, size):
                break
            slot = (slot + 1) & mask
        entries[span] = slots[slot]
