"""Influx line protocol. Each numeric or boolean field is a series."""

import re
from functools import lru_cache

from offbeat.errors import OffbeatError
from offbeat.ingest.wire.counters import Counters
from offbeat.ingest.wire.decoded import Collector, Decoded, checked_key

NANOSECONDS = {"n": 1, "ns": 1, "u": 10**3, "us": 10**3, "ms": 10**6, "s": 10**9, "m": 60 * 10**9, "h": 3600 * 10**9}

# A possessive group that can fail halfway is atomic too: Debian 12's Python, 3.11.2, would keep the half.
_NAME = rb"(?:[^\\ ,=\n]++|\\[ ,=]?+)++"
_TEXT = rb'"(?>[^"\\]++|\\[\s\S])*+"'  # It may hold line breaks.
_FIELD = rb'%b=(?:%b|[^ ,"\r\n]++)' % (_NAME, _TEXT)
_POINT = rb"((?:[^\\ \n]++|\\ ?+)++) ++(%b(?>,%b)*+)(?: ++(-?[0-9]{1,19}+))?" % (_FIELD, _FIELD)
_LINES = re.compile(rb"\s*+(?:#.*+|%b[ \t\r]*+(?=\n|\Z)|(.++)|\Z)" % _POINT)
_FLOAT = rb"[-+]?(?:[0-9]++\.?[0-9]*+|\.[0-9]++)(?>[eE][-+]?[0-9]++)?+"
_FIELDS = re.compile(rb"(%b)=(?:(%b)[iu]?|%b|([^,]++))(?:,|\Z)" % (_NAME, _FLOAT, _TEXT))
_BOOLEANS = dict.fromkeys(b"t T true True TRUE".split(), 1.0) | dict.fromkeys(b"f F false False FALSE".split(), 0.0)
_COMMA = re.compile(r"(?<!\\),")
_EQUALS = re.compile(r"(?<!\\)=")
_MOST_HEAD_BYTES = 8192  # Twice what can be stored, since every character may be escaped.


class LineProtocolReader:
    """It remembers series from one request to the next, so it serves one thread at a time."""

    def __init__(self) -> None:
        self._keys: dict[tuple[bytes, bytes], bytes] = {}
        self._counters = Counters()

    def read(self, body: bytes, precision: str, now: int) -> Decoded:
        if precision not in NANOSECONDS:
            raise OffbeatError(f"precision {precision[:20]!r}: expected one of {', '.join(NANOSECONDS)}")
        if self._counters.forget_if_full():
            self._keys = {}
        unit_ns, collector = NANOSECONDS[precision], Collector()
        for line in _LINES.finditer(body):
            head, fields, stamp, unreadable = line.groups()
            if head:
                self._read_point(head, fields, int(stamp) * unit_ns // 1000 if stamp else now, collector)
            elif unreadable:
                collector.faults.add(None, f"expected `measurement,tag=a field=1 timestamp`, not {_shown(unreadable)}")
        return collector.finish(self._counters.keys)

    def _read_point(self, head: bytes, fields: bytes, time: int, collector: Collector) -> None:
        for match in _FIELDS.finditer(fields):
            field, number, word = match.groups()
            if not number and not word:
                continue  # Text is no measurement.
            try:
                if word and word not in _BOOLEANS:
                    raise OffbeatError(f"field {_shown(field)}: {_shown(word)} is no number, boolean or quoted text")
                key = self._keys.get((head, field)) or self._name(head, field)
            except OffbeatError as error:
                collector.refuse(head[:200].partition(b",")[0].decode(errors="replace"), str(error), len(head))
            else:
                collector.add(key, time, float(number) if number else _BOOLEANS[word])

    def _name(self, head: bytes, field: bytes) -> bytes:
        if isinstance(named := _read_head(head), str):
            raise OffbeatError(named)
        try:
            (measurement, labels), field_name = named, _unescaped(field.decode())
        except UnicodeDecodeError as error:
            raise OffbeatError(f"field {_shown(field)} is not UTF-8") from error
        metric = measurement if field_name == "value" else f"{measurement}_{field_name}"
        key = self._keys[head, field] = checked_key(metric, labels)
        self._counters.note(key, _conventional_name(metric, field_name))
        return key


@lru_cache(1)  # Once for all the fields of a line, which is why a fault is returned and not raised.
def _read_head(head: bytes) -> tuple[str, dict[str, str]] | str:
    """The measurement and its tags, or what is wrong with them."""
    if len(head) > _MOST_HEAD_BYTES:
        return f"a measurement and its tags take {len(head)} bytes"
    try:
        measurement, *tags = _COMMA.split(head.decode())
    except UnicodeDecodeError:
        return f"{_shown(head)} is not UTF-8"
    pairs = [[_unescaped(part) for part in _EQUALS.split(tag, 1)] for tag in tags]
    labels = {pair[0]: pair[1] for pair in pairs if len(pair) == 2 and all(pair)}
    if not measurement or len(labels) < len(tags):
        return f"{_shown(head)}: expected a measurement, then tags as name=value, each name once"
    return re.sub(r"\\([ ,])", r"\1", measurement), labels


def _conventional_name(metric: str, field: str) -> str:
    """Telegraf names a scraped counter's field `counter`, and a size, as of memory or a disk, `total`."""
    return {"counter": f"{metric}_total", "total": f"{metric}_size"}.get(field, metric)


def _unescaped(name: str) -> str:
    return re.sub(r"\\([ ,=])", r"\1", name) if "\\" in name else name


def _shown(text: bytes) -> str:
    return repr(text[:80].decode(errors="replace"))
