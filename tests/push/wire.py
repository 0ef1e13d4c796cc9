"""Remote write as a sender encodes it, and the stored points as a user reads them."""

import struct

import cramjam

from offbeat.ingest.batch import STALE_BITS

NOON_S = 1_767_614_400  # 2026-01-05
NOON_MS, NOON, NOON_NS = NOON_S * 10**3, NOON_S * 10**6, NOON_S * 10**9
STALE = struct.unpack("<d", STALE_BITS.to_bytes(8, "little"))[0]
COUNTER, GAUGE, HISTOGRAM = 1, 2, 3
REMOTE_WRITE = {"Content-Type": "application/x-protobuf", "Content-Encoding": "snappy"}


def varint(number):
    number %= 2**64
    return bytes([number]) if number < 128 else bytes([number & 127 | 128]) + varint(number >> 7)


def sized(field, content):
    content = content.encode() if isinstance(content, str) else content
    return varint(field << 3 | 2) + varint(len(content)) + content


def label(name, value):
    return sized(1, sized(1, name) + sized(2, value))


def sample(milliseconds, value):
    """Zeros are left out, as protobuf does."""
    bits = struct.pack("<d", value)
    return sized(2, (b"\x09" + bits) * any(bits) + (b"\x10" + varint(milliseconds)) * bool(milliseconds))


def series(metric, *samples, **labels):
    names = b"".join(label(*pair) for pair in {"__name__": metric, **labels}.items())
    return sized(1, names + b"".join(sample(*pair) for pair in samples))


def metadata(family, kind):
    return sized(3, b"\x08" + varint(kind) + sized(2, family) + sized(4, "Some help."))


def snappy(body):
    return bytes(cramjam.snappy.compress_raw(body))


def write(client, *parts):
    return client.post("/api/v1/write", content=snappy(b"".join(parts)), headers=REMOTE_WRITE)


def sent_points(service):
    """The (time, value) pairs of each series that was sent, under a name such as `load host=a`."""
    points = {}
    for row in service.sql(
        "SELECT metric, labels, offbeat.micros(time) AS time, value"
        " FROM offbeat.series s, offbeat.points(s.id, '-infinity', 'infinity') WHERE derived_from IS NULL ORDER BY 3"
    ):
        name = " ".join([row.metric, *(f"{label}={text}" for label, text in sorted(row.labels.items()))])
        points.setdefault(name, []).append((row.time, row.value))
    return points


def reasons(service):
    return sorted(row.reason for row in service.sql("SELECT reason FROM offbeat.rejected"))


def counters(decoded):
    return {key.decode().partition("\x01")[2] for key in decoded.batch.counters}
