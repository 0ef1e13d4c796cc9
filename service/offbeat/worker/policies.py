"""What the rules mean for a stored series."""

import hashlib
from dataclasses import asdict, replace
from functools import cache

from offbeat.detect.model import MODEL_FORMAT
from offbeat.rules import Rule
from offbeat.settings import Policy, Settings
from offbeat.settings.shaping import Shaping
from offbeat.store.series import Series


def policy_of(settings: Settings, series: Series) -> Policy:
    """A counter is kept unscored, and its rules go to the rate that is derived from it."""
    policy = settings.policy_for(series.source_metric or series.metric, series.labels)
    if not policy.shaping.counter:
        return policy
    if series.source_metric:
        return replace(policy, shaping=Shaping())
    return replace(policy, rule=replace(policy.rule, watch=False))


@cache
def basis_of(policy: Policy) -> int:
    """A digest of all that results depend on, samples aside. Defaults are left out, so a new setting changes none."""
    defaults = asdict(Rule())
    chosen = sorted((name, value) for name, value in asdict(policy.rule).items() if value != defaults[name])
    digest = hashlib.blake2b(repr((MODEL_FORMAT, policy.shaping.counter, chosen)).encode(), digest_size=8)
    return int.from_bytes(digest.digest(), signed=True)
