"""Deleting the samples that are older than their rule's `retention`, and keeping a snapshot of the model instead."""

import logging
from collections.abc import Iterator
from functools import partial

from offbeat.detect.classics import replay
from offbeat.detect.schedule import MAX_GRACE
from offbeat.settings import Policy, Settings
from offbeat.store.database import Transaction, explain, transaction
from offbeat.store.leases import Leases, fence
from offbeat.store.points import compact_days, read_samples
from offbeat.store.series import Series, read_series
from offbeat.units import DAY, FAR_PAST, day_start
from offbeat.worker.catch_up import StoredHistory, find_window_end
from offbeat.worker.erasing.steps import EVENTS_A_STEP, BusyError, step
from offbeat.worker.faults import is_everyones
from offbeat.worker.lessons import read_lessons
from offbeat.worker.policies import basis_of, group_by_policy
from offbeat.worker.snapshots import keep_snapshot, summary_days, usable_cut
from offbeat.worker.worker import Worker

_SERIES_A_PAGE = 2000

log = logging.getLogger(__name__)


def apply_retention(worker: Worker) -> Iterator[None]:
    settings, leases = worker.settings, worker.leases
    if not settings.has_rule_with("keeping", "retention"):
        return
    after = 0
    while True:
        with transaction(worker.engine) as tx:
            page = tx.rows("list_series", after=after, shards=list(leases), metric=None, most=_SERIES_A_PAGE)
            if not page:
                return
            expired = list(_find_expired(tx, settings, [row.id for row in page]))
        after = page[-1].id
        yield
        for series_id, policy, before in expired:
            try:
                while step(worker.engine, partial(_cut, leases, series_id, policy, before), patience_seconds=0):
                    yield
            except BusyError:
                pass  # The next round takes it.
            except Exception as error:
                if is_everyones(error):
                    raise
                log.error("series %d keeps its old samples for now: %s", series_id, explain(error))
            yield


def _find_expired(tx: Transaction, settings: Settings, ids: list[int]) -> Iterator[tuple[int, Policy, int]]:
    """Each with the midnight before which it is to keep nothing."""
    now = tx.now
    for policy, group in group_by_policy(settings, read_series(tx, ids).values()):
        if policy.keeping.retention:
            before = day_start(now - policy.keeping.retention)
            for row in tx.rows("find_expired_series", ids=[series.id for series in group], before=before):
                yield row.id, policy, before


def _cut(leases: Leases, series_id: int, policy: Policy, before: int, tx: Transaction) -> bool:
    """Move a series' cut toward a midnight, by a bounded stretch. Returns whether there is further to go."""
    series = read_series(tx, [series_id]).get(series_id)
    if not series or tx.row("is_behind", series_id=series_id).answer:
        return False
    if series.basis != basis_of(policy) and not series.is_retired:
        return False  # It is about to relearn, and should do so from all that it has.
    fence(tx, {series.shard: leases[series.shard]})
    has_more_days = _cut_points(tx, series, policy, before)
    events = tx.rows("delete_events", series_id=series_id, since=FAR_PAST, until=before - 1, most=EVENTS_A_STEP)
    # Last, so that a tick which wants this series to catch up waits only for the commit.
    tx.run("exclude_catch_up", series_id=series_id)
    tx.run("forget_catch_up", series_id=series_id)
    return has_more_days or len(events) == EVENTS_A_STEP


def _cut_points(tx: Transaction, series: Series, policy: Policy, before: int) -> bool:
    cut = usable_cut(tx, series, policy)
    first_in_packs = tx.row("read_first_pack_day", series_id=series.id).day
    if not (series.is_retired or policy.shaping.aggregate):
        before = min(before, first_in_packs)  # The tick may still add to that day.
    at = max(before if before <= cut.at + DAY else min(before, find_window_end(tx, series.id, cut.at - 1)), cut.at)
    samples = read_samples(tx, [series.id], [cut.at], [at - 1])
    model, history = cut.model.copy(), StoredHistory(tx, series.id, cut.at, samples, cut)
    history.lessons = read_lessons(tx, series, at)
    replay(model, policy.rule, history)
    keep_snapshot(tx, series.id, policy, at, model, history)
    while first_in_packs < at:  # For their summaries.
        compact_days(tx, [series.id], [first_in_packs])
        first_in_packs = max(tx.row("read_first_pack_day", series_id=series.id).day, first_in_packs + DAY)
    # A checkpoint just after the cut may still wait for a fit on samples before it.
    kept = {"summary_days": summary_days(model), "checkpoints_since": at + MAX_GRACE}
    tx.run("delete_before_cut", series_id=series.id, at=at, **kept)
    return at < before
