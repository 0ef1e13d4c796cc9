"""What the rules mean for a stored series."""

import hashlib
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator
from dataclasses import replace
from functools import cache
from itertools import islice

from offbeat.detect.model import MODEL_FORMAT
from offbeat.rules import Rule
from offbeat.settings import Policy, Settings
from offbeat.settings.shaping import Shaping
from offbeat.store.database import Transaction
from offbeat.store.series import Series, list_series


def policy_of(settings: Settings, series: Series) -> Policy:
    """Its `shaping` is cut down to what is derived from this very series: a rate, buckets, or nothing.

    A series that others are derived from is kept unscored, and its rules go on to them.
    """
    policy = settings.policy_for(series.metric, series.labels, series.root_metric)
    return _at_stage(policy, series.derivation, series.is_counter)


def group_by_policy(settings: Settings, catalogue: Iterable[Series]) -> list[tuple[Policy, list[Series]]]:
    """For many series at once: to hash a policy takes longer than to match a series against the rules."""
    groups: dict[tuple[int, str | None, bool], list[Series]] = defaultdict(list)
    for series in catalogue:
        shared = settings.policy_for(series.metric, series.labels, series.root_metric)
        groups[id(shared), series.derivation, series.is_counter].append(series)
    return [(policy_of(settings, group[0]), group) for group in groups.values()]


@cache
def _at_stage(policy: Policy, derivation: str | None, is_counter: bool) -> Policy:
    asked = policy.shaping
    if derivation is None and not asked.aggregate and (is_counter if asked.counter is None else asked.counter):
        shaping = Shaping(counter=True)
    elif derivation != "buckets" and asked.makes_buckets:
        shaping = replace(asked, counter=None, drop=False)
    else:
        return replace(policy, shaping=Shaping())
    return replace(policy, shaping=shaping, rule=replace(policy.rule, watch=False))


@cache
def basis_of(policy: Policy) -> int:
    """A digest of all that results depend on, samples aside. Defaults are left out, so a new setting changes none."""
    chosen = [
        (name, sorted(value) if isinstance(value, frozenset) else value)
        for section, defaults in ((policy.rule, Rule()), (policy.shaping, Shaping()))
        for name, value in sorted(vars(section).items())
        if value != getattr(defaults, name)
    ]
    return int.from_bytes(hashlib.blake2b(repr((MODEL_FORMAT, chosen)).encode(), digest_size=8).digest(), signed=True)


def find_stale(tx: Transaction, settings: Settings, shards: Collection[int]) -> Iterator[int]:
    """The active series whose results came from another rule or detector version."""
    catalogue = (series for series in list_series(tx, shards) if not series.is_retired and series.basis is not None)
    while page := list(islice(catalogue, 10_000)):
        for policy, group in group_by_policy(settings, page):
            basis = basis_of(policy)
            yield from (series.id for series in group if series.basis != basis)
