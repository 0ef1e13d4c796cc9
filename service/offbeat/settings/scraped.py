"""What the names of a Prometheus' series say about them. These rules come before the user's."""

from collections.abc import Iterable, Mapping
from dataclasses import replace
from functools import lru_cache

from offbeat.settings.policy import Policy, RuleEntry, read_rule

_BOOKKEEPING = (
    ".*_(bucket|created|info)",  # A histogram is watched through its count and its sum.
    "ALERTS(_FOR_STATE)?",
    "(scrape|promhttp)_.*",
    ".*_scrape_(collector_)?duration_seconds",
    "prometheus_(remote_storage|wal_watcher|target_interval)_.*",
    "go_(gc|memstats|sched|cpu_classes|memory_classes)_.*",
)


def _named(*patterns: str, but: str = "") -> str:
    return f'{{__name__=~"{"|".join(patterns)}", __name__!~"{but}"}}'


_UNTYPED_COUNTERS = _named(
    "node_(netstat|vmstat|nf_conntrack_stat)_.*", but=".*(_CurrEstab|_Forwarding|_nr_.*|[_:]rate)"
)

_RULES = (
    read_rule({"match": _named(*_BOOKKEEPING), "watch": False}),
    # A scrape that is a few milliseconds late moves every rate, and a time since 1970 never moves by this much.
    read_rule({"match": _named(".*(:rate|_bytes|_seconds|_time|_timestamp)"), "min_change": "2%"}),
    read_rule({"match": _UNTYPED_COUNTERS, "counter": True}),
    read_rule({"match": "up", "min": 1}),
)


def scraped_rules(names: tuple[str, ...], labels: Mapping[str, str]) -> tuple[int, ...]:
    """The places of those that apply. Prometheus gives these two labels to all that it scrapes."""
    return _by_name(names) if "instance" in labels and "job" in labels else ()


@lru_cache(maxsize=100_000)
def _by_name(names: tuple[str, ...]) -> tuple[int, ...]:
    return tuple(i for i, entry in enumerate(_RULES) if any(entry.selector.matches(name, {}) for name in names))


def with_scraped_rules(policy: Policy, places: tuple[int, ...], own_rules: Iterable[RuleEntry]) -> Policy:
    for place in places:
        policy = policy.updated(_RULES[place])
    return replace(policy, rule=replace(policy.rule, watch=True)) if any(map(_wants_alerts, own_rules)) else policy


def _wants_alerts(entry: RuleEntry) -> bool:
    """Whoever sets a limit, or says how to judge or tell of one metric, means it to be watched."""
    is_about_alerts = entry.scoring or "alerting" in entry.sections
    return bool({"min", "max"} & entry.scoring.keys() or (entry.selector.metric and is_about_alerts))
