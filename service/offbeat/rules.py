"""What a user can say about how a series is judged. A `[[rule]]` and the options of `backtest` both read this table."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from importlib.util import find_spec
from typing import Any, Literal, NamedTuple
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError

from offbeat.errors import OffbeatError
from offbeat.units import parse_duration


class Change(NamedTuple):
    """A distance from the expected value: in the series' unit, or as a share of that value."""

    absolute: float = 0.0
    relative: float = 0.0


NO_CHANGE = Change()

DEFAULT_DETECTOR = "default"
TORCH_DETECTORS = ("lstm", "gan")
DETECTORS = (DEFAULT_DETECTOR, "bollinger", "svm", "arima", "kmeans", *TORCH_DETECTORS)


@dataclass(frozen=True)
class Rule:
    """Everything but the samples that scores depend on. Changing a field replays the series from its history."""

    direction: Literal["up", "down", "both"] = "both"
    sensitivity: Literal["low", "normal", "high"] = "normal"
    min_change: Change = NO_CHANGE
    for_micros: int = 0
    min: float = -math.inf
    max: float = math.inf
    timezone: str = "UTC"
    holidays: str | None = None
    watch: bool = True
    ema_span: float = 50.0
    detector: str = DEFAULT_DETECTOR

    @property
    def has_limit(self) -> bool:
        return math.isfinite(self.min) or math.isfinite(self.max)

    @property
    def is_classic(self) -> bool:
        """Whether a classic detector scores the series, which only a replay can do."""
        return self.watch and self.detector != DEFAULT_DETECTOR

    @property
    def is_in_kernel(self) -> bool:
        """The classic detectors are not, so all their samples go through catch-up."""
        return self.detector == Rule.detector

    def updated(self, settings: dict[str, object]) -> "Rule":
        """This rule with settings as a user wrote them, by their keys in `SETTINGS`."""
        changes = {SETTINGS[key].field: parse_key(key, settings[key], SETTINGS[key].parse) for key in settings}
        rule = replace(self, **changes)
        if "min" in settings and "max" in settings and rule.min > rule.max:
            raise OffbeatError(f"min = {rule.min:g} is above max = {rule.max:g}")
        return rule


def parse_key(key: str, written: object, parse: Callable[[object], object]) -> Any:
    """What `parse` expects, it says in a ValueError. The user is told that, with the key and what they wrote."""
    try:
        return parse(written)
    except ValueError as error:
        raise OffbeatError(f"{key} = {written!r}: {error}") from error


def checked_timezone(written: object) -> str:
    return str(parse_key("timezone", written, _timezone))


def one_of(*choices: str) -> Callable[[object], str]:
    def parse(written: object) -> str:
        if not isinstance(written, str) or written not in choices:
            raise ValueError(f"expected one of {', '.join(choices)}")
        return written

    return parse


def parse_flag(written: object) -> bool:
    if str(written).lower() not in ("true", "false"):
        raise ValueError("expected true or false")
    return str(written).lower() == "true"


def _number(written: object, least: float = -math.inf) -> float:
    try:
        number = float(str(written))
    except ValueError:
        number = math.nan
    if not math.isfinite(number):
        raise ValueError("expected a number")
    if number < least:
        raise ValueError(f"expected a number of at least {least:g}")
    return number


def _change(written: object) -> Change:
    if isinstance(written, str) and written.endswith("%"):
        return Change(relative=_number(written[:-1], 0) / 100)
    return Change(absolute=_number(written, 0))


def _timezone(written: object) -> str:
    try:
        return ZoneInfo(str(written)).key
    except (ZoneInfoNotFoundError, ValueError, OSError):
        raise ValueError('expected a time zone such as "Europe/Berlin"') from None


def _holidays(written: object) -> str:
    import holidays  # Slow to import, and rarely asked for.

    country, _, region = str(written).upper().partition("-")
    try:
        holidays.country_holidays(country, subdiv=region or None)
    except NotImplementedError:
        raise ValueError('expected a country code, with or without a region, such as "US" or "DE-BY"') from None
    return str(written).upper()


def _detector(written: object) -> str:
    name = one_of(*DETECTORS)(written)
    if name in TORCH_DETECTORS and not find_spec("torch"):
        raise ValueError("this detector needs torch, which is an extra: pip install 'offbeat[lstm]'")
    return name


class Setting(NamedTuple):
    field: str
    parse: Callable[[object], object]
    help: str


SETTINGS = {
    "direction": Setting("direction", one_of("up", "down", "both"), "which way matters: up, down or both"),
    "sensitivity": Setting("sensitivity", one_of("low", "normal", "high"), "low, normal or high"),
    "min_change": Setting("min_change", _change, "ignore smaller departures from the expected value: 5, or 10%"),
    "for": Setting("for_micros", parse_duration, "how long an anomaly must last to open an incident, such as 15m"),
    "min": Setting("min", _number, "a value below this is always an anomaly"),
    "max": Setting("max", _number, "a value above this is always an anomaly"),
    "timezone": Setting("timezone", _timezone, "the zone that days and weeks follow, such as Europe/Berlin"),
    "holidays": Setting("holidays", _holidays, "whose public holidays to expect, such as US or DE-BY"),
    "watch": Setting("watch", parse_flag, "false keeps samples and averages, and scores nothing"),
    "ema_span": Setting("ema_span", lambda written: _number(written, 1), "the span of ema, in samples"),
    "detector": Setting("detector", _detector, f"how to score: {', '.join(DETECTORS)}"),
}
