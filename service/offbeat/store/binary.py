"""Postgres' binary formats, straight from and to numpy: a Python object per sample would cost more than scoring it."""

import struct
from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np
import psycopg
from numpy.typing import NDArray
from psycopg.adapt import Dumper
from psycopg.pq import Format

from offbeat.units import SECOND

Records = NDArray[np.void]

POSTGRES_EPOCH = 946_684_800 * SECOND

_TYPE_OIDS = {"i2": 21, "i4": 23, "i8": 20, "f4": 700, "f8": 701, "M8[us]": 1184}


def decode_records(aggregated: bytes | None, dtype: np.dtype[np.void], timestamps: Iterable[str]) -> Records:
    """Records that SQL built by joining each field's `*send()`."""
    records = np.frombuffer(aggregated or b"", dtype.newbyteorder(">")).astype(dtype)
    for name in timestamps:
        records[name] += POSTGRES_EPOCH
    return records


def decode_elements(aggregated: bytes | None, dtype: str) -> NDArray[Any]:
    """The elements of arrays that SQL joined with `offbeat.elements()`."""
    return np.frombuffer(aggregated or b"", _sized(np.dtype(dtype)))["element"]


def as_times(micros: NDArray[np.int64]) -> NDArray[np.datetime64]:
    """What `encode_columns` takes for a timestamptz."""
    return (micros - POSTGRES_EPOCH).view("M8[us]")


def encode_columns(columns: Mapping[str, NDArray[Any]]) -> bytes:
    """COPY rows from columns of one length, whose dtypes must match the table's exactly. A 2-D one holds arrays."""
    layouts = [(name, _sized(_layout(column))) for name, column in columns.items()]
    rows = np.empty(len(next(iter(columns.values()))), [("field_count", ">i2"), *layouts])
    rows["field_count"] = len(columns)
    for name, column in columns.items():
        fields = rows[name]["element"]
        rows[name]["size"] = fields.itemsize
        if column.ndim == 2:
            fields["header"] = _array_header(column[0])
            fields["body"]["size"], fields = column.itemsize, fields["body"]["element"]
        fields[...] = column
    return rows.tobytes()


def _layout(column: NDArray[Any]) -> np.dtype[Any]:
    if column.ndim == 1:
        return column.dtype
    return np.dtype([("header", ">i4", (5,)), ("body", _sized(column.dtype), (column.shape[1],))])


def _sized(dtype: np.dtype[Any]) -> np.dtype[np.void]:
    return np.dtype([("size", ">i4"), ("element", dtype.newbyteorder(">"))])


def _array_header(elements: NDArray[Any]) -> tuple[int, ...]:
    return 1, 0, _TYPE_OIDS[elements.dtype.str[1:]], len(elements), 1


def encode_row(*fields: bytes | None) -> bytes:
    sized = (b"\xff\xff\xff\xff" if field is None else int4(len(field)) + field for field in fields)
    return struct.pack(">h", len(fields)) + b"".join(sized)


def array(elements: NDArray[Any]) -> bytes:
    body = np.empty(len(elements), _sized(elements.dtype))
    body["size"] = elements.itemsize
    body["element"] = elements
    return struct.pack(">5i", *_array_header(elements)) + body.tobytes()


class Int64ArrayDumper(Dumper):
    """Lets such an array be a `%(name)b` parameter: psycopg spends microseconds on each element of a list."""

    format = Format.BINARY
    oid = psycopg.postgres.types["int8"].array_oid

    def dump(self, numbers: NDArray[np.int64]) -> bytes:
        return array(numbers.astype(np.int64, casting="safe"))


def int4(number: int) -> bytes:
    return struct.pack(">i", number)


def int8(number: int) -> bytes:
    return struct.pack(">q", number)


def float8(number: float) -> bytes:
    return struct.pack(">d", number)


def timestamp(micros: int) -> bytes:
    return int8(micros - POSTGRES_EPOCH)
