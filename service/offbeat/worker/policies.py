"""What the rules mean for a stored series."""

import hashlib
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator
from dataclasses import replace
from functools import cache
from itertools import islice

from offbeat.detect.model import MODEL_FORMAT, RESULTS_VERSION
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
    """A digest of all that results depend on, samples aside. Its upper half stands for the kind of model."""
    kind = _digest(MODEL_FORMAT, Rule(watch=policy.rule.watch, detector=policy.rule.detector), policy.shaping)
    return int.from_bytes(kind + _digest(RESULTS_VERSION, policy.rule), signed=True)


def _digest(version: object, *sections: Rule | Shaping) -> bytes:
    """Defaults are left out, so a new setting changes no digest."""
    chosen = [
        (name, sorted(value) if isinstance(value, frozenset) else value)
        for section in sections
        for name, value in sorted(vars(section).items())
        if value != getattr(type(section), name)
    ]
    return hashlib.blake2b(repr((version, chosen)).encode(), digest_size=4).digest()


def group_by_model(settings: Settings, catalogue: Iterable[Series]) -> Iterator[tuple[Policy, int, list[Series]]]:
    """The series whose stored models can score their next samples, with the policy to use and those models' basis.

    A model that has yet to relearn follows the new rule, but in its own time zone, or its seasons would shift.
    """
    for policy, group in group_by_policy(settings, catalogue):
        by_basis: dict[int, list[Series]] = defaultdict(list)
        current = basis_of(policy)
        for series in group:
            by_basis[current if series.basis is None else series.basis].append(series)
        for basis, alike in by_basis.items():
            if (policy.rule.is_in_kernel or policy.shaping.aggregate) and basis >> 32 == current >> 32:
                zone = alike[0].basis_zone or policy.rule.timezone
                yield replace(policy, rule=replace(policy.rule, timezone=zone)), basis, alike


def find_stale(tx: Transaction, settings: Settings, shards: Collection[int]) -> Iterator[int]:
    """The active series whose results came from another rule or detector version."""
    catalogue = (series for series in list_series(tx, shards) if not series.is_retired and series.basis is not None)
    while page := list(islice(catalogue, 10_000)):
        for policy, group in group_by_policy(settings, page):
            basis = basis_of(policy)
            yield from (series.id for series in group if series.basis != basis)
