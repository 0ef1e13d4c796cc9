"""The keys of a rule that ask for a forecast."""

from dataclasses import dataclass, field

from offbeat.units import DAY, MINUTE, parse_duration


def _horizon(written: object) -> int:
    if written is False:
        return 0
    micros = parse_duration(written)
    if not 5 * MINUTE <= micros <= 3660 * DAY:
        raise ValueError("expected a duration from 5 minutes to 10 years, or false")
    return micros


@dataclass(frozen=True)
class Forecasting:
    """Both are in microseconds, and 0 for none."""

    forecast: int = field(default=0, metadata={"parse": _horizon})
    within: int = field(default=0, metadata={"parse": _horizon})

    @property
    def horizon(self) -> int:
        """How far the stored forecast reaches. A warning comes with the forecast behind it."""
        return max(self.forecast, self.within)
