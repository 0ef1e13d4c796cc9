"""Which stretch of time a chart shows. Series step by anything from milliseconds to months, so it follows the step."""

from collections.abc import Mapping
from typing import Any, NamedTuple

from offbeat.errors import OffbeatError
from offbeat.units import DAY, HOUR, MINUTE, WEEK

RANGES = {
    "1h": HOUR,
    "6h": 6 * HOUR,
    "24h": DAY,
    "7d": WEEK,
    "30d": 30 * DAY,
    "1y": 365 * DAY,
    "all": 10_000 * 366 * DAY,
}

_EARLIEST, _LATEST = -62_135_510_400_000_000, 253_402_128_000_000_000  # A day or two inside the years 1 and 9999.
_SAMPLES_IN_VIEW = 500
_STEPS_AROUND = 60


class Window(NamedTuple):
    since: int
    until: int
    name: str = ""  # One of RANGES, which end at the last sample.

    @property
    def length(self) -> int:
        return self.until - self.since

    def moved(self, start_lengths: float, end_lengths: float) -> dict[str, int | None]:
        """The address of a neighbouring window."""
        since, until = self.since + start_lengths * self.length, self.until + end_lengths * self.length
        return {"from": int(since // 1000), "to": int(until // 1000) + 1, "range": None}


def step_of(series: Any) -> int:
    return int(series.step_micros or MINUTE)


def latest(series: Any, steps: int) -> Window:
    until = series.last_time or 0
    return _bounded(until - steps * step_of(series), until)


def around(incident: Any, now: int, steps: int = _STEPS_AROUND) -> Window:
    """A silent series' incident runs on past its last sample."""
    last = max(now if incident.origin in ("no data", "source") else incident.last_time or now, incident.started_at)
    end = min(last, incident.ended_at) if incident.ended_at is not None else last
    margin = max(end - incident.started_at, steps * step_of(incident))
    first = min(incident.first_time or now, incident.started_at - step_of(incident))
    return _bounded(max(incident.started_at - 2 * margin, first), min(end + margin, last))


def asked_for(asked: Mapping[str, str], series: Any, default: Window | None = None) -> Window:
    """`from` and `to` are Unix milliseconds, as in Grafana."""
    if "from" in asked or "to" in asked:
        try:
            window = _bounded(int(asked["from"]) * 1000, int(asked["to"]) * 1000)
        except (KeyError, ValueError):
            window = None
        if window is None or window.length <= 0:
            raise OffbeatError("`from` and `to` are Unix times in milliseconds, the earlier first")
        return window
    if "range" not in asked and default:
        return default
    roomy = (name for name, length in RANGES.items() if length >= _SAMPLES_IN_VIEW * step_of(series))
    name = asked.get("range") or next(roomy, "all")
    if name not in RANGES:
        raise OffbeatError(f"`range` is one of {', '.join(RANGES)}")
    until = series.last_time or 0
    return _bounded(min(max(until - RANGES[name], series.first_time or 0), until - step_of(series)), until, name)


def _bounded(since: int, until: int, name: str = "") -> Window:
    return Window(min(max(since, _EARLIEST), _LATEST), min(max(until, _EARLIEST), _LATEST), name)
