"""Bringing models into memory, and writing the checkpoints that make it quick."""

import numpy as np
from numpy.typing import NDArray

from offbeat.detect.model import new_models
from offbeat.settings import Policy, Settings
from offbeat.store.database import Transaction
from offbeat.store.models import read_checkpoints, save_checkpoints
from offbeat.store.points import read_samples
from offbeat.store.series import Series, read_series
from offbeat.units import FAR_FUTURE
from offbeat.worker.derived import link_derived
from offbeat.worker.fleet import Fleet, Rows
from offbeat.worker.policies import basis_of, policy_of
from offbeat.worker.statuses import save_fleet_statuses

# The most samples that a restart replays for a series. A new profile brings a checkpoint too, so it needs no fit.
CHECKPOINT_EVERY = 256
_SERIES_AT_ONCE = 2000


def restore(tx: Transaction, fleet: Fleet, settings: Settings, series_ids: NDArray[np.int64]) -> None:
    """Load the models of some series, all but those which only catch-up can rebuild."""
    for start in range(0, len(series_ids), _SERIES_AT_ONCE):
        _restore_some(tx, fleet, settings, series_ids[start : start + _SERIES_AT_ONCE].tolist())


def _restore_some(tx: Transaction, fleet: Fleet, settings: Settings, series_ids: list[int]) -> None:
    catalogue = read_series(tx, series_ids)
    policies = {series.id: policy_of(settings, series) for series in catalogue.values()}
    new = [series.id for series in catalogue.values() if series.basis is None]
    known = [series.id for series in catalogue.values() if series.basis == basis_of(policies[series.id])]
    if new:
        tx.run("save_bases", ids=new, bases=[basis_of(policies[series_id]) for series_id in new])
    new, known = ([i for i in ids if policies[i].rule.is_in_kernel] for ids in (new, known))
    checkpoints = dict(read_checkpoints(tx, known, [basis_of(policies[series_id]) for series_id in known]))
    blank = new_models(1)[0]
    derived = link_derived(tx, [(catalogue[series_id], policies[series_id]) for series_id in new + known])
    for series_id in new + known:
        model = checkpoints.get(series_id, blank)
        fleet.add(catalogue[series_id], policies[series_id], model, derived.get(series_id, 0))
    if known:
        _replay_since_checkpoints(tx, fleet, known)
    unset = [series.id for series in catalogue.values() if _needs_status(series, policies[series.id])]
    rows = fleet.rows_of(np.array(unset, np.int64))
    save_fleet_statuses(tx, fleet, rows[rows >= 0])


def _needs_status(series: Series, policy: Policy) -> bool:
    return series.is_retired or (series.basis is None and not policy.rule.watch)


def _replay_since_checkpoints(tx: Transaction, fleet: Fleet, series_ids: list[int]) -> None:
    since = fleet.models["last_time"][fleet.rows_of(np.array(series_ids))] + 1
    samples = read_samples(tx, series_ids, since.tolist(), [FAR_FUTURE] * len(series_ids), most=CHECKPOINT_EVERY)
    rows, offsets, scored = fleet.score(samples, fleet.silence_marks.of(tx, samples))
    counts = np.diff(offsets)
    fleet.drop(rows[(scored.done < counts) | (counts == CHECKPOINT_EVERY)])


def checkpoint(tx: Transaction, fleet: Fleet, rows: Rows) -> None:
    for start in range(0, len(rows), _SERIES_AT_ONCE):
        some = rows[start : start + _SERIES_AT_ONCE]
        members = fleet.members[some]
        save_checkpoints(tx, members["series_id"].tolist(), members["basis"].tolist(), fleet.models[some])
    fleet.members["saved_count"][rows] = fleet.models["count"][rows]


def unsaved_samples(fleet: Fleet, rows: Rows) -> NDArray[np.int64]:
    unsaved: NDArray[np.int64] = fleet.models["count"][rows] - fleet.members["saved_count"][rows]
    return unsaved
