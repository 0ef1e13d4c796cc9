"""Postgres' binary formats, straight from and to numpy: a Python object per sample would cost more than scoring it."""

import struct
from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from offbeat.units import SECOND

Records = NDArray[np.void]

POSTGRES_EPOCH = 946_684_800 * SECOND

_TYPE_OIDS = {"i2": 21, "i8": 20, "f8": 701}


def decode_records(aggregated: bytes | None, dtype: np.dtype[np.void], timestamps: Iterable[str]) -> Records:
    """Records that SQL built by joining each field's `*send()`."""
    records = np.frombuffer(aggregated or b"", dtype.newbyteorder(">")).astype(dtype)
    for name in timestamps:
        records[name] += POSTGRES_EPOCH
    return records


def encode_columns(columns: Mapping[str, NDArray[Any]]) -> bytes:
    """COPY rows from columns of one length, whose dtypes must match the table's types exactly."""
    fields: list[tuple[str, Any]] = [("field_count", ">i2")]
    for name, column in columns.items():
        fields += [(f"{name} size", ">i4"), (name, column.dtype.newbyteorder(">"))]
    rows = np.empty(len(next(iter(columns.values()))), fields)
    rows["field_count"] = len(columns)
    for name, column in columns.items():
        rows[f"{name} size"] = column.itemsize
        rows[name] = column
    return rows.tobytes()


def encode_row(*fields: bytes | None) -> bytes:
    sized = (b"\xff\xff\xff\xff" if field is None else int4(len(field)) + field for field in fields)
    return struct.pack(">h", len(fields)) + b"".join(sized)


def array(elements: NDArray[Any]) -> bytes:
    body = np.empty(len(elements), [("size", ">i4"), ("element", elements.dtype.newbyteorder(">"))])
    body["size"] = elements.itemsize
    body["element"] = elements
    return struct.pack(">5i", 1, 0, _TYPE_OIDS[elements.dtype.str[1:]], len(elements), 1) + body.tobytes()


def int4(number: int) -> bytes:
    return struct.pack(">i", number)


def int8(number: int) -> bytes:
    return struct.pack(">q", number)


def float8(number: float) -> bytes:
    return struct.pack(">d", number)


def timestamp(micros: int) -> bytes:
    return int8(micros - POSTGRES_EPOCH)
