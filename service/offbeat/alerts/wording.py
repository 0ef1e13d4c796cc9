"""An incident as one sentence that stands alone."""

import math
from contextlib import suppress
from zoneinfo import ZoneInfo

import numpy as np

from offbeat.detect.records import Reason
from offbeat.units import to_datetime

_DUST = 1e-4  # What is expected of a series that has long been 0 shrinks for ever, and never gets there.
_WHAT_HAPPENED = {
    Reason.SPIKE: "rose to {}",
    Reason.DROP: "dropped to {}",
    Reason.DRIFT: "drifted to {}",
    Reason.LEVEL_SHIFT: "shifted to {}",
    Reason.NOISIER: "turned noisier, reading {}",
    Reason.STUCK: "got stuck on {}",
    Reason.UNUSUAL_PATTERN: "showed an unusual pattern, reading {}",
    Reason.ABOVE_MAX: "rose above its maximum, to {}",
    Reason.BELOW_MIN: "fell below its minimum, to {}",
}
# A verdict on the last few samples may come with one that lies inside its band.
_JUST_BEFORE = {Reason.SPIKE: "has been high, and read {}", Reason.DROP: "has been low, and read {}"}


def describe(name: str, incident: np.void, timezone: str) -> str:
    """For example: orders{country="DE"} dropped to 12 at 2026-03-02 14:00 CET; expected 480 (410–550)."""
    value, expected, lower, upper = (float(incident[field]) for field in ("value", "expected", "lower", "upper"))
    resolution = resolution_of(value, expected, lower, upper)
    reason = Reason(incident["reason"])
    wordings = _WHAT_HAPPENED | _JUST_BEFORE if lower <= value <= upper else _WHAT_HAPPENED
    what = wordings[reason].format(number(value, resolution))
    sentence = f"{name} {what} at {moment(int(incident['started_at']), timezone)}"
    if math.isnan(expected):
        return sentence
    low, high = number(lower, resolution), number(upper, resolution)
    band = "" if low == high else f" ({low}{' to ' if lower < 0 else '–'}{high})"
    return f"{sentence}; expected {number(expected, resolution)}{band}"


def resolution_of(value: float, expected: float, lower: float, upper: float) -> float:
    """Fine enough to tell the value from what was expected, even where both are large."""
    return max(upper - lower, abs(value - expected) / 10) / 10


def number(value: float, resolution: float) -> str:
    """
    >>> number(480.26, 14), number(1_000_041.52, 0.9), number(3.14159e-9, 1e-10), number(0.4567, math.nan)
    ('480', '1,000,041.5', '3.14e-09', '0.4567')
    >>> number(7.73e-21, 0.01), number(2.35e-149, 1e-150)
    ('0', '2.35e-149')
    """
    if value == 0 or abs(value) < min(resolution / 1000, _DUST):
        return "0"
    digits = 6
    if 0 < resolution < math.inf:
        digits = min(max(math.floor(math.log10(abs(value))) - math.floor(math.log10(resolution)) + 1, 3), 15)
    if 1 <= abs(value) < 1e15:
        digits = max(digits, len(str(round(abs(value)))))
    return f"{value:,.{digits}g}"


def moment(micros: int, timezone: str) -> str:
    """
    >>> moment(1_772_456_400_000_000, "Europe/Berlin")
    '2026-03-02 14:00 CET'
    """
    time = to_datetime(micros)
    with suppress(OverflowError):  # The first hours of year 1 have no local time west of Greenwich.
        time = time.astimezone(ZoneInfo(timezone))
    return f"{time.date()} {time:%H:%M}{f':{time:%S}' if time.second else ''} {time:%Z}"


def grafana_link(grafana_url: str | None, series_id: int, since: int, until: int) -> str | None:
    """
    >>> grafana_link("http://grafana/", 7, 1_000_000, 2_000_001)
    'http://grafana/d/offbeat-series?var-s=7&from=1000&to=2001'
    """
    view = f"var-s={series_id}&from={since // 1000}&to={-(-until // 1000)}"
    return f"{grafana_url.rstrip('/')}/d/offbeat-series?{view}" if grafana_url else None


def clip(text: str, most: int) -> str:
    """
    >>> clip("a long label", 7)
    'a long…'
    """
    return text if len(text) <= most else f"{text[: most - 1]}…"
