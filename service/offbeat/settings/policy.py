"""A `[[rule]]`, and all that the rules together say about one series."""

from dataclasses import dataclass, field, fields, replace
from typing import Any

from offbeat.rules import SETTINGS, Rule, parse_key
from offbeat.selectors import Selector
from offbeat.settings.alerting import Alerting
from offbeat.settings.forecasting import Forecasting
from offbeat.settings.keeping import Keeping
from offbeat.settings.parsing import require_known, selector_of
from offbeat.settings.shaping import Shaping
from offbeat.settings.signals import Signals

# Each field of a section is a key of `[[rule]]`, read by the function under "parse" in its metadata.
_SECTIONS: dict[str, Any] = {
    "shaping": Shaping,
    "alerting": Alerting,
    "forecasting": Forecasting,
    "signals": Signals,
    "keeping": Keeping,
}
_KEYS = {key.name: (name, key.metadata["parse"]) for name, kind in _SECTIONS.items() for key in fields(kind)}


@dataclass(frozen=True)
class RuleEntry:
    selector: Selector
    written: str
    scoring: dict[str, object]  # As written.
    sections: dict[str, dict[str, Any]]


@dataclass(frozen=True)
class Policy:
    rule: Rule = field(default_factory=Rule)
    shaping: Shaping = field(default_factory=Shaping)
    alerting: Alerting = field(default_factory=Alerting)
    forecasting: Forecasting = field(default_factory=Forecasting)
    signals: Signals = field(default_factory=Signals)
    keeping: Keeping = field(default_factory=Keeping)

    def updated(self, entry: RuleEntry) -> "Policy":
        sections = {name: replace(getattr(self, name), **changes) for name, changes in entry.sections.items()}
        return replace(self, rule=self.rule.updated(entry.scoring), **sections)


def read_rule(table: dict[str, object]) -> RuleEntry:
    require_known(table, ("match", *SETTINGS, *_KEYS))
    sections: dict[str, dict[str, Any]] = {}
    for key in filter(_KEYS.__contains__, table):
        section, parse = _KEYS[key]
        sections.setdefault(section, {})[key] = parse_key(key, table[key], parse)
    entry = RuleEntry(selector_of(table), repr(table), {key: table[key] for key in table if key in SETTINGS}, sections)
    Policy().updated(entry)  # A bad value must fail now, and not when the first series matches.
    return entry
