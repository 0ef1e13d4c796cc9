"""Raising `no data` for a series that had a rhythm and has stopped."""

from typing import Any

import numpy as np

from offbeat.alerts.wording import moment
from offbeat.selectors import series_name
from offbeat.settings import Policy, Settings
from offbeat.store.database import Transaction, transaction
from offbeat.store.incidents import Raised, end_incidents, raise_incidents
from offbeat.store.leases import Leases, fence
from offbeat.store.series import read_series
from offbeat.units import FAR_FUTURE, MINUTE, SECOND, describe_duration
from offbeat.worker.policies import policy_of
from offbeat.worker.worker import Worker

ORIGIN = "no data"

_BLIND_AFTER = 30 * SECOND
# After offbeat itself was away, senders get this long at most to deliver what they have been holding.
_LONGEST_GRACE = 5 * MINUTE
_SERIES_A_CHECK = 5000  # The tick waits meanwhile.


class SilenceWatch:
    def __init__(self, worker: Worker) -> None:
        self._worker = worker
        self._checked_at = self._watching_since = 0
        self._settings = worker.settings
        self._reviewed: tuple[Settings, Leases] | None = None

    def check(self) -> None:
        worker, rhythms = self._worker, self._worker.rhythms
        with worker.fleet.lock:
            held = worker.leases
            with transaction(worker.engine) as tx:
                rhythms.follow(tx, held)
                settings = worker.settings
                if settings is not self._settings:
                    self._settings, rhythms.watch["look_again_at"] = settings, 0
                now = tx.row("read_intake_horizon").horizon
                if now - self._checked_at > _BLIND_AFTER and worker.kind == "resident":
                    self._watching_since = now
                self._checked_at = now
                silent = [row.series_id for row in tx.rows("list_open_incidents_of", origin=ORIGIN, shards=list(held))]
                back = [series_id for series_id in silent if self._has_news(series_id)]
                unwanted = self._find_unwanted(tx, silent) if self._reviewed != (settings, held) else []
                overdue, look_again = self._find_overdue(tx, now)
                if back or unwanted or overdue:
                    fence(tx, held)
                    self._end(tx, back)
                    end_incidents(tx, ORIGIN, dict.fromkeys(unwanted, now), "rule changed")
                    raise_incidents(tx, ORIGIN, overdue)
                rhythms.save(tx)
            self._reviewed = settings, held
            rhythms.watch["has_news"] = False
            rhythms.watch["look_again_at"][np.array(list(look_again), int)] = list(look_again.values())

    def _has_news(self, series_id: int) -> bool:
        watch = self._worker.rhythms.watch
        return series_id < len(watch) and bool(watch["has_news"][series_id])

    def _find_unwanted(self, tx: Transaction, series_ids: list[int]) -> list[int]:
        catalogue = read_series(tx, series_ids).values()
        return [series.id for series in catalogue if not _is_wanted(policy_of(self._settings, series))]

    def _end(self, tx: Transaction, series_ids: list[int]) -> None:
        arrivals = self._worker.rhythms.records["last_arrival"][np.array(series_ids, int)].tolist()
        end_incidents(tx, ORIGIN, dict(zip(series_ids, arrivals, strict=True)), "recovered")

    def _find_overdue(self, tx: Transaction, now: int) -> tuple[list[Raised], dict[int, int]]:
        """The incidents to raise, and for each series that was looked at, when to look again."""
        records, watch = self._worker.rhythms.records, self._worker.rhythms.watch
        soonest = records["last_arrival"] + np.minimum(watch["wait"], _shortest_fixed_wait(self._settings))
        is_suspect = (records["last_arrival"] > 0) & (np.maximum(soonest, watch["look_again_at"]) < now)
        ids = np.flatnonzero(is_suspect)[:_SERIES_A_CHECK].tolist()
        catalogue, overdue, look_again = read_series(tx, ids), [], dict.fromkeys(ids, FAR_FUTURE)
        for facts in tx.rows("read_silence_facts", ids=ids) if ids else []:
            series = catalogue[facts.id]
            policy = policy_of(self._settings, series)
            asked = policy.signals.no_data
            if not _is_wanted(policy) or facts.has_ended:
                continue
            wait = int(watch["wait"][series.id]) if asked is True else asked
            heard_at = max(int(records["last_arrival"][series.id]), facts.last_time)
            last_time = max(int(records["last_time"][series.id]), facts.last_time)
            if (deadline := self._deadline(heard_at, last_time, wait, facts, now)) >= now:
                look_again[series.id] = deadline
                continue
            name, since = series_name(series.metric, series.labels), moment(heard_at, policy.rule.timezone)
            summary = f"{name} has sent no data since {since}, for over {describe_duration(wait)}"
            overdue.append(Raised(series.id, ORIGIN, heard_at, now, summary))
        return overdue, look_again

    def _deadline(self, heard_at: int, last_time: int, wait: int, facts: Any, now: int) -> int:
        grace = min(wait, _LONGEST_GRACE)
        if (deadline := max(heard_at + wait, self._watching_since + grace)) >= now:
            return deadline
        # A source that is down or late has an incident of its own. And what it has not read yet is not missing.
        if facts.source_is_down or facts.read_through <= last_time + wait:
            return now + grace
        return now if facts.may_be_on_its_way else deadline


def _is_wanted(policy: Policy) -> bool:
    return bool(policy.rule.watch and policy.signals.no_data)


def _shortest_fixed_wait(settings: Settings) -> int:
    asked = (entry.sections.get("signals", {}).get("no_data", True) for entry in settings.rules)
    return min((wait for wait in asked if not isinstance(wait, bool)), default=FAR_FUTURE)
