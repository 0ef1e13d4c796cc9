"""Which series the rules want a forecast for."""

import logging
import math
from typing import NamedTuple

from offbeat.settings import Policy, Settings
from offbeat.store.database import Transaction
from offbeat.store.leases import Leases
from offbeat.store.series import Series, read_series
from offbeat.worker.policies import policy_of

_PAGE = 10_000

log = logging.getLogger(__name__)


class Wanted(NamedTuple):
    series: Series
    policy: Policy

    @property
    def within(self) -> int:
        """How far ahead to warn, or 0 for no warnings."""
        rule = self.policy.rule
        return self.policy.forecasting.within if rule.watch and (rule.min > -math.inf or rule.max < math.inf) else 0

    @property
    def basis(self) -> str:
        rule = self.policy.rule
        return f"{self.policy.forecasting.horizon} {self.within} {rule.min} {rule.max} {rule.timezone}"


class Catalogue:
    """The wanted series of some shards, under one set of rules. Each series is matched against the rules once."""

    def __init__(self, settings: Settings, leases: Leases) -> None:
        self.settings = settings
        self.leases = leases
        self.wanted: dict[int, Wanted] = {}
        self._last_id = self._seen = 0
        self._has_complained = False

    def update(self, tx: Transaction) -> None:
        if not any("forecasting" in entry.sections for entry in self.settings.rules):
            return
        shards = list(self.leases)
        # Ids are not committed in order, and series can be deleted.
        if tx.row("count_series_through", shards=shards, last_id=self._last_id)[0] != self._seen:
            self.wanted, self._last_id, self._seen = {}, 0, 0
        while page := tx.rows("list_series", after=self._last_id, shards=shards, metric=None, most=_PAGE):
            for series in read_series(tx, [row.id for row in page]).values():
                self._consider(Wanted(series, policy_of(self.settings, series)))
            self._last_id, self._seen = page[-1].id, self._seen + len(page)

    def _consider(self, wanted: Wanted) -> None:
        policy = wanted.policy
        if not policy.forecasting.horizon or policy.shaping.counter:  # A counter's rules go to its rate.
            return
        self.wanted[wanted.series.id] = wanted
        if policy.forecasting.within and policy.rule.watch and not wanted.within and not self._has_complained:
            self._has_complained = True
            log.warning("`within` has nothing to warn of for %s: no rule gives it a max or a min", wanted.series.metric)
