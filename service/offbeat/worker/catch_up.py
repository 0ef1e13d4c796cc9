"""Catch-up: the backtest's code on stored samples, for imports, late data, changed rules and lost models.

It works from the database alone, a bounded window of whole days a transaction, so it can be killed at any moment.
"""

import numpy as np
from numpy.typing import NDArray

from offbeat.detect.classics import replay
from offbeat.detect.learn import Fit
from offbeat.detect.model import new_models
from offbeat.detect.records import RESULT
from offbeat.detect.summary import SLOT, History
from offbeat.settings import Policy, Settings
from offbeat.store.binary import Records
from offbeat.store.catch_ups import take_waiting
from offbeat.store.cuts import Cut, reject_expired
from offbeat.store.database import Transaction
from offbeat.store.inbox import as_arrivals, reject_replaced
from offbeat.store.models import read_checkpoints, save_checkpoints, save_profiles
from offbeat.store.points import read_points, read_samples, replace_points
from offbeat.store.records import columns_of, with_results
from offbeat.store.series import Series, read_series, save_statuses
from offbeat.units import FAR_FUTURE, FAR_PAST, day_start
from offbeat.worker.arrivals import are_live, keep_latest
from offbeat.worker.derived import derive_rates, link_derived, mark_buckets
from offbeat.worker.incidents import found, reconcile_incidents
from offbeat.worker.lessons import read_lessons
from offbeat.worker.policies import basis_of, policy_of
from offbeat.worker.snapshots import usable_cut
from offbeat.worker.statuses import status_row

WINDOW_SAMPLES = 100_000
_SAMPLES_A_FIT_COSTS = 1000
# Late samples come in swarms, so a checkpoint this far back spares the next one most of its replay.
_SPARE_SAMPLES = 64


class StoredHistory(History):
    """Reads what lies before its samples only if a fit asks for it, which most short replays never do."""

    def __init__(self, tx: Transaction, series_id: int, start: int, samples: Records, cut: Cut) -> None:
        super().__init__(np.zeros(0, SLOT), *columns_of(samples))
        self._tx, self._series_id, self._start, self._cut = tx, series_id, start, cut
        self._whole, self._whole_since = History(self.earlier, self.times, self.values), FAR_FUTURE

    def slots(self, since: int, through: int) -> Records:
        tx, series_id, midnight = self._tx, self._series_id, day_start(self._start)
        if through < midnight:  # A stored summary can't be cut within a slot.
            return self._cut.read_slots(tx, series_id, since, through)
        if since < self._whole_since:
            times, values = self.times[:0], self.values[:0]
            if midnight < self._start:
                times, values = columns_of(read_samples(tx, [series_id], [midnight], [self._start - 1]))
            earlier = self._cut.read_slots(tx, series_id, since, midnight - 1)
            self._whole = History(earlier, np.append(times, self.times), np.append(values, self.values))
            self._whole_since = since
        return self._whole.slots(since, through)


def take_turn(tx: Transaction, settings: Settings, series_id: int) -> None:
    """Replay one window of a series that is behind, from its last checkpoint that still holds."""
    if not (request := tx.row("read_stale_since", series_id=series_id)):
        return
    if not (series := read_series(tx, [series_id]).get(series_id)):
        tx.run("forget_catch_up", series_id=series_id)  # It was asked for just as the series was deleted.
        return
    policy, cut = policy_of(settings, series), Cut(model=new_models(1))
    if request.cut_at is not None:
        reject_expired(tx, series_id, request.cut_at)
        request, cut = tx.row("read_stale_since", series_id=series_id), usable_cut(tx, series, policy)
    since = request.since if series.basis == basis_of(policy) else FAR_PAST
    model = _rewind(tx, series_id, policy, since, cut)
    after = int(model["last_time"][0])
    end = find_window_end(tx, series_id, after)

    start = after if policy.rule.is_in_kernel else day_start(after)  # The classics read their day's samples.
    start = max(start, cut.at)
    stored = as_arrivals(read_samples(tx, [series_id], [start], [end - 1]))
    samples, replaced = keep_latest(np.concatenate([stored, take_waiting(tx, series_id, end)]))
    reject_replaced(tx, replaced)
    is_retracted = np.isnan(samples["value"])
    samples = samples[~is_retracted]
    if is_retracted.any() and len(samples):
        since = min(since, day_start(int(samples["time"][-1])))  # It may have been a chunk, and be the last day now.
    history = StoredHistory(tx, series_id, start, samples, cut)
    history.lessons = read_lessons(tx, series, int(history.times.max(initial=after)))
    results, incidents, fits = _replay_with_checkpoints(tx, series_id, policy, model, history, since)

    replayed = samples[samples["time"] > after]
    _save_points(tx, series_id, with_results(replayed, results), max(since, cut.at), after, end)
    live = samples[are_live(samples, series.created_at, int(model["step"][0]), policy.alerting.notify_within)]
    replayed_incidents = [found(series_id, model[0], policy.rule, incident, live) for incident in incidents]
    reconcile_incidents(tx, settings, series_id, replayed_incidents, after, end, cut.at)
    _pass_on_to_derived(tx, series, policy, samples, since)
    save_profiles(tx, [(series_id, fit) for fit in fits])
    save_statuses(tx, [status_row(series_id, model[0], policy.rule, fits[-1] if fits else None)])
    tx.run("end_catch_up_turn", series_id=series_id, done=end == FAR_FUTURE, stale_since=max(since, end))


def find_window_end(tx: Transaction, series_id: int, after: int) -> int:
    cost = {"most": WINDOW_SAMPLES, "cost_of_a_day": _SAMPLES_A_FIT_COSTS}
    return int(tx.row("find_window_end", series_id=series_id, after=after, **cost).window_end)


def _rewind(tx: Transaction, series_id: int, policy: Policy, since: int, cut: Cut) -> Records:
    """The model as it was some time before `since`, in an array of one. Whatever was saved later is dropped."""
    _, saved = read_checkpoints(tx, [series_id], basis_of(policy), before=since)
    model = (saved if len(saved) else cut.model).copy()
    tx.run("forget_models_after", series_id=series_id, through=int(model["last_time"][0]), everything=since == FAR_PAST)
    if since == FAR_PAST:
        tx.run("save_basis", ids=[series_id], basis=basis_of(policy), zone=policy.rule.timezone)
    return model


def _replay_with_checkpoints(
    tx: Transaction, series_id: int, policy: Policy, model: Records, history: History, since: int
) -> tuple[Records, list[np.void], list[Fit]]:
    times = history.times
    results, incidents, fits, snapshots = [np.zeros(0, RESULT)], [], [], [model[:0]]
    for stop in _stops(times, int(model["last_time"][0]), since):
        part = replay(model, policy.rule, history, until=stop)
        results.append(part.results)
        incidents += list(part.incidents)
        fits += part.fits
        snapshots.append(model.copy())
    saved = np.concatenate(snapshots)
    save_checkpoints(tx, [series_id] * len(saved), [basis_of(policy)] * len(saved), saved)
    if model["incident"]["started_at"][0] != FAR_PAST:
        incidents.append(model["incident"][0])
    return np.concatenate(results), incidents, fits


def _pass_on_to_derived(tx: Transaction, series: Series, policy: Policy, samples: Records, since: int) -> None:
    if since == FAR_PAST:
        tx.run("forget_member", member_id=series.id)
    if not (derived_id := link_derived(tx, [(series, policy)]).get(series.id)):
        return
    first = int(np.searchsorted(samples["time"], since))
    if policy.shaping.counter:
        readings = samples[max(first - 1, 0) :]
        derive_rates(tx, np.full(len(readings), derived_id), readings)
    else:
        mark_buckets(tx, np.full(len(samples) - first, derived_id), samples[first:])
        if since == FAR_PAST:
            tx.run("mark_events", member_id=series.id, series_id=derived_id)


def _stops(times: NDArray[np.int64], after: int, since: int) -> list[int]:
    places = {int(np.searchsorted(times, since)) - _SPARE_SAMPLES, len(times) - _SPARE_SAMPLES, len(times) - 1}
    return [int(times[place]) for place in sorted(places) if place >= 0 and times[place] > after]


def _save_points(tx: Transaction, series_id: int, points: Records, since: int, after: int, end: int) -> None:
    """Write the replayed points from `since` on. The series' last day stays in packs, for the tick to add to."""
    if since >= end:
        return
    last = int(points["time"][-1]) if len(points) else after
    packs_since = day_start(last) if end == FAR_FUTURE else end
    start = since if since >= packs_since else day_start(since)  # A chunk is written whole.
    if start <= after:
        points = np.concatenate([read_points(tx, series_id, start, after), points])
    replace_points(tx, series_id, start, end, points[points["time"] >= start], packs_since)
