"""The key of a rule that says how long samples are kept."""

from dataclasses import dataclass, field

from offbeat.units import DAY, parse_duration


def _retention(written: object) -> int:
    if written is False:
        return 0
    if (micros := parse_duration(written)) < DAY:
        # "3m" is a likelier slip for three months than a wish to keep three minutes.
        raise ValueError('expected at least a day, such as "90d", or false')
    return micros


@dataclass(frozen=True)
class Keeping:
    retention: int = field(default=0, metadata={"parse": _retention})  # In microseconds, and 0 for ever.
