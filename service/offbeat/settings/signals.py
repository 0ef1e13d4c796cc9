"""The keys of a rule that raise incidents from something other than a series' own band."""

from dataclasses import dataclass, field

from offbeat.settings.shaping import parse_label_names
from offbeat.units import SECOND, parse_duration


def _no_data(written: object) -> int | bool:
    if isinstance(written, bool):
        return written
    if (wait := parse_duration(written)) < SECOND:
        raise ValueError("expected false, or a duration of at least 1s")
    return wait


@dataclass(frozen=True)
class Signals:
    no_data: int | bool = field(default=True, metadata={"parse": _no_data})  # True: as long as its rhythm suggests.
    peers: frozenset[str] = field(default=frozenset(), metadata={"parse": parse_label_names})
