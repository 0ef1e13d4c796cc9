"""Undoing a request's Content-Encoding, without ever holding more than the limit."""

import gzip
import io
import zlib

import cramjam

from offbeat.errors import OffbeatError
from offbeat.ingest.wire.decoded import MOST_BODY_BYTES, TooLargeError

ENCODINGS = ("identity", "gzip", "snappy")


def require_modest_size(size_bytes: int) -> None:
    if size_bytes > MOST_BODY_BYTES:
        raise TooLargeError(f"{MOST_BODY_BYTES >> 20} MiB, before and after decompression")


def decompress(body: bytes, encoding: str) -> bytes:
    try:
        if encoding == "snappy":
            require_modest_size(cramjam.snappy.decompress_raw_len(body))
            return bytes(cramjam.snappy.decompress_raw(body))
        if encoding == "gzip":
            body = gzip.GzipFile(fileobj=io.BytesIO(body)).read(MOST_BODY_BYTES + 1)
    except (cramjam.DecompressionError, OSError, EOFError, zlib.error) as error:
        raise OffbeatError(f"the body is not valid {encoding}: {error}") from error
    require_modest_size(len(body))
    return body
