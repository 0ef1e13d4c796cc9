"""Raising `odd one out` for a series that a rule's `peers` puts in a group, and that has left it."""

from collections import defaultdict
from collections.abc import Iterable
from functools import partial

from sqlalchemy import Engine

from offbeat.alerts.wording import moment, number
from offbeat.detect.peers import SAMPLES_NEEDED, Standing, compare_with_peers
from offbeat.runs import runs
from offbeat.selectors import Selector, series_name
from offbeat.settings import Policy, Settings
from offbeat.store.database import Transaction, transaction
from offbeat.store.incidents import Raised, end_incidents, raise_incidents
from offbeat.store.leases import SHARD_COUNT, fence
from offbeat.store.points import read_latest_samples
from offbeat.store.records import columns_of
from offbeat.store.series import Series
from offbeat.store.stored import pages_of
from offbeat.worker.policies import policy_of
from offbeat.worker.worker import Worker

ORIGIN = "peers"

_SHARD = 1  # A group spans shards, so whoever holds this one looks at all groups.

Member = tuple[Series, Policy]


def check_peers(worker: Worker) -> None:
    if (epoch := worker.leases.get(_SHARD)) is None:
        return
    groups = _groups(worker.engine, worker.settings)
    with transaction(worker.engine) as tx:
        open_ids = {r.series_id for r in tx.rows("list_open_incidents_of", origin=ORIGIN, shards=[*range(SHARD_COUNT)])}
        if not groups and not open_ids:
            return
        fence(tx, {_SHARD: epoch})
        now = tx.now
        ungrouped = open_ids - {series.id for group in groups for series, _ in group}
        end_incidents(tx, ORIGIN, dict.fromkeys(ungrouped, now), "rule changed")
        for group in groups:
            judge = partial(_judge, tx, group, open_ids, now)
            worker.quarantine.run_within(tx, "the peers of series {} are not compared for now", group[0][0].id, judge)


def _judge(tx: Transaction, group: list[Member], open_ids: set[int], now: int) -> None:
    standings = _standings(tx, group)
    back = {series.id: s.time for (series, _), s in standings if s.is_back and series.id in open_ids}
    end_incidents(tx, ORIGIN, back, "recovered")
    odd = [_raised(*member, s, len(standings)) for member, s in standings if _is_odd(member[1], s, now)]
    raise_incidents(tx, ORIGIN, odd)


def _candidates(engine: Engine, settings: Settings) -> Iterable[Series]:
    """Where the rules name their metrics, Postgres passes over all the other series."""
    selectors = [entry.selector for entry in settings.rules if entry.sections.get("signals", {}).get("peers")]
    if len(selectors) > 1 and not all(selector.metric for selector in selectors):
        selectors = [Selector()]  # One pass does for all.
    pages = (page for selector in selectors for page in pages_of(engine, selector, with_derived=True))
    return {series.id: series for page in pages for series in page}.values()


def _groups(engine: Engine, settings: Settings) -> list[list[Member]]:
    """Series of one metric whose labels differ only in those that `peers` names."""
    groups: dict[object, list[Member]] = defaultdict(list)
    for series in _candidates(engine, settings):
        policy = policy_of(settings, series)
        if (varying := policy.signals.peers) and policy.rule.watch and not series.is_retired:
            shared = frozenset(label for label in series.labels.items() if label[0] not in varying)
            groups[series.metric, shared].append((series, policy))
    return list(groups.values())


def _standings(tx: Transaction, group: list[Member]) -> list[tuple[Member, Standing]]:
    members = {series.id: (series, policy) for series, policy in group}
    samples = read_latest_samples(tx, list(members), SAMPLES_NEEDED)
    parts = [samples[run] for run in runs(samples["series_id"])]
    standings = compare_with_peers([columns_of(part) for part in parts])
    return [(members[parts[place]["series_id"][0]], standing) for place, standing in standings.items()]


def _is_odd(policy: Policy, standing: Standing, now: int) -> bool:
    rule, distance = policy.rule, standing.value - standing.expected
    matters = rule.direction in ("both", "up" if distance > 0 else "down")
    is_large = abs(distance) >= max(rule.min_change.absolute, rule.min_change.relative * abs(standing.expected))
    return standing.score > 1 and matters and is_large and now - standing.time <= policy.alerting.notify_within


def _raised(series: Series, policy: Policy, standing: Standing, group_size: int) -> Raised:
    band = standing.value, standing.expected, standing.lower, standing.upper
    value, expected = (number(figure, (standing.upper - standing.lower) / 10) for figure in band[:2])
    name, when = series_name(series.metric, series.labels), moment(standing.time, policy.rule.timezone)
    summary = f"{name} read {value} at {when}, while its group of {group_size} was near {expected}"
    return Raised(series.id, "odd one out", standing.time, standing.time, summary, *band, standing.score)
