"""Refreshes the forecasts that new samples have outdated, and removes those that no rule asks for."""

import logging
import time
from collections import deque
from typing import Any

from offbeat.errors import OffbeatError
from offbeat.store.database import Transaction, explain, transaction
from offbeat.store.incidents import withdraw_incidents
from offbeat.store.leases import fence
from offbeat.worker.faults import is_everyones
from offbeat.worker.forecasts.incidents import ORIGIN, update_warning
from offbeat.worker.forecasts.outlook import SLACK, Outlook, refresh_interval
from offbeat.worker.forecasts.past import read_past
from offbeat.worker.forecasts.wanted import Catalogue, Wanted
from offbeat.worker.worker import Worker

# Of each round. When there is more to do than that, forecasts age, and scoring does not slow down.
_SECONDS_A_ROUND = 2

log = logging.getLogger(__name__)


class Keeper:
    def __init__(self, worker: Worker) -> None:
        self._worker = worker
        self._catalogue: Catalogue | None = None
        self._due: deque[Any] = deque()

    def run(self) -> None:
        catalogue = self._current_catalogue()
        if not self._due:
            with transaction(self._worker.engine, snapshot=True) as tx:
                catalogue.update(tx)
                bases = [wanted.basis for wanted in catalogue.wanted.values()]
                if bases:
                    self._due.extend(tx.rows("list_due_forecasts", ids=list(catalogue.wanted), bases=bases))
        deadline = time.monotonic() + _SECONDS_A_ROUND
        while self._due and (self._worker.kind != "resident" or time.monotonic() < deadline):
            due = self._due.popleft()
            self._refresh(catalogue, catalogue.wanted[due.series_id], due)

    def _current_catalogue(self) -> Catalogue:
        settings, leases = self._worker.settings, self._worker.leases
        if self._catalogue is None or (self._catalogue.settings, self._catalogue.leases) != (settings, leases):
            catalogue = Catalogue(settings, leases)
            with transaction(self._worker.engine) as tx:
                catalogue.update(tx)
                fence(tx, leases)
                removed = tx.rows("remove_other_forecasts", shards=list(leases), kept=list(catalogue.wanted))
                withdraw_incidents(tx, ORIGIN, [row.series_id for row in removed])
            self._catalogue = catalogue
            self._due.clear()
        return self._catalogue

    def _refresh(self, catalogue: Catalogue, wanted: Wanted, due: Any) -> None:
        try:
            self._save(catalogue, wanted, due, self._look_ahead(wanted, due.through))
        except Exception as error:
            if is_everyones(error):
                raise
            if not isinstance(error, OffbeatError):
                log.warning("series %d has no forecast: %s", wanted.series.id, explain(error))
            self._save(catalogue, wanted, due, None, explain(error))

    def _look_ahead(self, wanted: Wanted, through: int) -> Outlook:
        horizon = wanted.policy.forecasting.horizon
        with transaction(self._worker.engine, snapshot=True) as tx:
            past = read_past(tx, wanted.series.id, through, horizon)
        return Outlook.of(past, wanted.policy.rule, max(horizon, round(SLACK * wanted.within)), wanted.within)

    def _save(
        self, catalogue: Catalogue, wanted: Wanted, due: Any, outlook: Outlook | None, error: str | None = None
    ) -> None:
        shard = wanted.series.shard
        with transaction(self._worker.engine) as tx:
            fence(tx, {shard: catalogue.leases[shard]})
            stored = tx.row("read_forecast_warning", series_id=wanted.series.id)
            _save_forecast(tx, wanted, due, outlook, error)
            update_warning(tx, wanted, outlook, stored)


def _save_forecast(tx: Transaction, wanted: Wanted, due: Any, outlook: Outlook | None, error: str | None) -> None:
    horizon = wanted.policy.forecasting.horizon
    # The steps up to the first that reaches the horizon.
    count = int(outlook.ahead.times.searchsorted(due.through + horizon)) + 1 if outlook else 0
    columns: dict[str, list[float]] = {
        name: getattr(outlook.ahead, name)[:count].tolist() if outlook else []
        for name in ("times", "expected", "lower", "upper")
    }
    tx.run(
        "save_forecast",
        basis=wanted.basis,
        due_at=due.through + refresh_interval(wanted.within or horizon),
        model=outlook.ahead.description if outlook else None,
        error=error,
        **due._asdict(),
        **columns,
    )
