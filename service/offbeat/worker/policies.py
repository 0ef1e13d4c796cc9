"""What the rules mean for a stored series."""

import hashlib
from dataclasses import replace
from functools import cache

from offbeat.detect.model import MODEL_FORMAT
from offbeat.rules import Rule
from offbeat.settings import Policy, Settings
from offbeat.settings.shaping import Shaping
from offbeat.store.series import Series


def policy_of(settings: Settings, series: Series) -> Policy:
    """Its `shaping` is cut down to what is derived from this very series: a rate, buckets, or nothing.

    A series that others are derived from is kept unscored, and its rules go on to them.
    """
    policy = settings.policy_for(series.metric, series.labels, series.root_metric)
    return _at_stage(policy, series.derivation, series.is_counter)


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
