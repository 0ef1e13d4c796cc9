"""How the pages put an incident into words."""

import math
import re
from contextlib import suppress
from datetime import datetime
from itertools import product
from typing import Any
from zoneinfo import ZoneInfo

from offbeat.alerts.wording import moment, number, resolution_of
from offbeat.selectors import series_name
from offbeat.settings import Settings
from offbeat.units import SECOND, describe_duration, to_micros

VERDICTS = {
    "real": ("A real problem", "The series does not learn from this stretch."),
    "normal": ("This was normal", "Ends it, and this series stays quiet for swings like it."),
    "new normal": ("This is the new normal", "Ends it, and the series learns the change."),
}
UNSENT = {
    "history": "No alert was sent: it was found in history, and not as it happened.",
    "young series": "No alert was sent: the series had only just begun, and its band rested on too little.",
    "restless": "No alert was sent: series of the same sender raise incidents all the time. From their second day,"
    " one is sent if it lasts 15 minutes, or if its series had been calm for a day.",
    "silenced": "No alert was sent: a silence covers it.",
    "notify = false": "No alert was sent: a rule says notify = false.",
}

_WHY = {
    "spike": "The value was higher than this series usually gets at such a time.",
    "drop": "The value was lower than this series usually gets at such a time.",
    "drift": "The values stayed to one side of what was expected, further and for longer than they usually do.",
    "level shift": "The values moved to another level and stayed there.",
    "noisier": "The values swung from one sample to the next more than they usually do.",
    "stuck": "The same value came again and again, for longer than it usually does.",
    "unusual pattern": "The value and its recent course, taken together, were unlike this series' history.",
    "above max": "The value passed the max that a rule sets for this series.",
    "below min": "The value fell below the min that a rule sets for this series.",
    "odd one out": "It strayed from the other series of its group, which a rule says should move alike.",
    "forecast": "The forecast crosses a limit that a rule sets for this series. This is a warning ahead of time.",
    "no data": "Samples stopped arriving for longer than this series' rhythm explains.",
    "source": "The source that this series is read from is failing or late, so there is nothing new to score.",
}
_MOMENT = r"\d{4}-\d\d-\d\d \d\d:\d\d(?::\d\d)? [-+\w]+(?=[;,]|$)"


def what_happened(incident: Any, settings: Settings) -> list[str | int]:
    """The alert's sentence, less the series and the start, which the page shows apart. Other times are microseconds."""
    rest = incident.summary.removeprefix(f"{series_name(incident.metric, incident.labels)} ")
    if rest != incident.summary:
        rest = re.sub(f" at {_MOMENT}", "", rest[:1].upper() + rest[1:])
    parts = re.split(f"({_MOMENT})", rest)
    return [_as_micros(part, incident, settings) if place % 2 else part for place, part in enumerate(parts)]


def _as_micros(written: str, incident: Any, settings: Settings) -> int | str:
    """A zone's abbreviation is ambiguous, so this finds the zone that wrote it. If none did, the text stays."""
    own_zone = settings.policy_for(incident.metric, incident.labels, incident.root_metric).rule.timezone
    with suppress(ValueError, OverflowError):
        clock = datetime.fromisoformat(written.rpartition(" ")[0])
        for zone, fold in product((own_zone, settings.timezone, "UTC"), (0, 1)):
            if moment(micros := to_micros(clock.replace(tzinfo=ZoneInfo(zone), fold=fold)), zone) == written:
                return micros
    return written


def why_flagged(incident: Any) -> str:
    figures = incident.lower, incident.value, incident.upper
    if incident.kind in ("spike", "drop") and None not in figures and incident.lower < incident.value < incident.upper:
        side = "higher" if incident.kind == "spike" else "lower"
        return f"The value lay inside its range, but taken with those before it, it was {side} than is usual."
    return _WHY.get(incident.origin) or _WHY.get(incident.kind) or "It departed from what was expected of it."


def figures_of(incident: Any) -> dict[str, str]:
    """Those of the opening sample that are known."""
    value, expected, lower, upper, score = (
        math.nan if figure is None else figure
        for figure in (incident.value, incident.expected, incident.lower, incident.upper, incident.peak_score)
    )
    resolution = resolution_of(value, expected, lower, upper)
    named = {"Value": [value], "Expected": [expected], "Expected range": [lower, upper]}
    shown = {
        name: " to ".join(number(figure, resolution) for figure in figures)
        for name, figures in named.items()
        if all(map(math.isfinite, figures))
    }
    return shown | ({"Peak score": number(score, score)} if math.isfinite(score) else {})


def plain_number(value: float | None) -> str:
    return "" if value is None else number(value, math.nan)


def step(micros: int) -> str:
    """
    >>> step(250_000), step(60_000_000)
    ('250 ms', '60 s')
    """
    return f"{micros / 1000:.3g} ms" if micros < 0.9 * SECOND else describe_duration(micros)
