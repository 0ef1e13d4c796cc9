"""Bringing models into memory, and writing the checkpoints that make it quick."""

import numpy as np
from numpy.typing import NDArray

from offbeat.settings import Policy, Settings
from offbeat.store.database import Transaction
from offbeat.store.models import read_checkpoints, save_checkpoints
from offbeat.store.packs import read_samples_after
from offbeat.store.series import Series, read_series
from offbeat.worker.derived import link_derived
from offbeat.worker.fleet import Fleet, Rows
from offbeat.worker.policies import basis_of, group_by_policy
from offbeat.worker.statuses import save_fleet_statuses

# The most samples that a restart replays for a series. A new profile brings a checkpoint too, so it needs no fit.
CHECKPOINT_EVERY = 128
_SERIES_AT_ONCE = 2000


def restore(tx: Transaction, fleet: Fleet, settings: Settings, series_ids: NDArray[np.int64]) -> None:
    """Load the models of some series, all but those which only catch-up can rebuild."""
    for start in range(0, len(series_ids), _SERIES_AT_ONCE):
        catalogue = read_series(tx, series_ids[start : start + _SERIES_AT_ONCE].tolist())
        for policy, group in group_by_policy(settings, catalogue.values()):
            _restore_group(tx, fleet, policy, group)


def _restore_group(tx: Transaction, fleet: Fleet, policy: Policy, group: list[Series]) -> None:
    basis = basis_of(policy)
    if new := [series.id for series in group if series.basis is None]:
        tx.run("save_bases", ids=new, bases=[basis] * len(new))
    usable = [series for series in group if series.basis in (None, basis)]
    if not usable or not policy.rule.is_in_kernel:
        return
    fleet.add(usable, policy, link_derived(tx, [(series, policy) for series in usable]))
    if known := [series.id for series in usable if series.basis is not None]:
        fleet.load(*read_checkpoints(tx, known, [basis] * len(known)))
        _replay_since_checkpoints(tx, fleet, np.array(known))
    unset = [series.id for series in usable if series.is_retired or (series.basis is None and not policy.rule.watch)]
    rows = fleet.rows_of(np.array(unset, np.int64))
    save_fleet_statuses(tx, fleet, rows[rows >= 0])


def _replay_since_checkpoints(tx: Transaction, fleet: Fleet, series_ids: NDArray[np.int64]) -> None:
    samples = read_samples_after(tx, series_ids, fleet.models["last_time"][fleet.rows_of(series_ids)], CHECKPOINT_EVERY)
    rows, offsets, scored = fleet.score(samples, fleet.silence_marks.of(tx, samples))
    counts = np.diff(offsets)
    fleet.drop(rows[(scored.done < counts) | (counts >= CHECKPOINT_EVERY)])


def are_due_for_checkpoint(fleet: Fleet, rows: Rows) -> NDArray[np.bool_]:
    """Series that started together take turns, some neighbours at a time."""
    lead = fleet.members["series_id"][rows] // 64
    counts, saved_counts = fleet.models["count"][rows] + lead, fleet.members["saved_count"][rows] + lead
    are_due: NDArray[np.bool_] = counts // CHECKPOINT_EVERY > saved_counts // CHECKPOINT_EVERY
    return are_due


def checkpoint(tx: Transaction, fleet: Fleet, rows: Rows) -> None:
    for start in range(0, len(rows), _SERIES_AT_ONCE):
        some = rows[start : start + _SERIES_AT_ONCE]
        members = fleet.members[some]
        save_checkpoints(tx, members["series_id"].tolist(), members["basis"].tolist(), fleet.models.take(some))
    fleet.members["saved_count"][rows] = fleet.models["count"][rows]
