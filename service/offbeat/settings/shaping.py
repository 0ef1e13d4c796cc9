"""The keys of a rule that say what becomes of samples before they are scored."""

from dataclasses import dataclass, field

from offbeat.rules import parse_flag


@dataclass(frozen=True)
class Shaping:
    counter: bool = field(default=False, metadata={"parse": parse_flag})
