"""The keys of a rule that say what becomes of samples before they are scored."""

from dataclasses import dataclass, field

from offbeat.rules import one_of, parse_flag
from offbeat.units import SECOND, parse_duration, parse_step

AGGREGATES = ("sum", "count", "mean", "min", "max", "last")
GAPS = ("missing", "zero", "hold")


def parse_label_names(written: object) -> frozenset[str]:
    if not isinstance(written, list) or not all(isinstance(name, str) for name in written):
        raise ValueError('expected a list of label names, such as ["pod"]')
    return frozenset(written)


def _step(written: object) -> str:
    if parse_step(written).micros < SECOND:
        raise ValueError("expected a step of at least 1s")
    return str(written)


@dataclass(frozen=True)
class Shaping:
    drop: bool = field(default=False, metadata={"parse": parse_flag})
    counter: bool | None = field(default=None, metadata={"parse": parse_flag})  # None: as its sender says.
    without: frozenset[str] = field(default=frozenset(), metadata={"parse": parse_label_names})
    merge: str = field(default="sum", metadata={"parse": one_of("sum", "mean", "min", "max")})
    aggregate: str | None = field(default=None, metadata={"parse": one_of(*AGGREGATES)})
    step: str = field(default="1m", metadata={"parse": _step})
    gaps: str | None = field(default=None, metadata={"parse": one_of(*GAPS)})  # None: as suits the aggregate.
    delay: int = field(default=15 * SECOND, metadata={"parse": parse_duration})

    @property
    def makes_buckets(self) -> bool:
        return bool(self.aggregate or self.without)
