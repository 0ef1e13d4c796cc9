"""Bringing models into memory, and writing the checkpoints that make it quick."""

import math
from concurrent.futures import ThreadPoolExecutor
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from offbeat.settings import Policy
from offbeat.store.binary import Records
from offbeat.store.database import Transaction
from offbeat.store.models import read_checkpoints, save_checkpoints
from offbeat.store.packs import read_samples_after
from offbeat.store.series import Series, read_series
from offbeat.units import FAR_PAST
from offbeat.worker.derived import link_derived
from offbeat.worker.fleet import Fleet, Rows
from offbeat.worker.policies import basis_of, group_by_model, policy_of
from offbeat.worker.statuses import save_fleet_statuses

# The most samples that a restart replays for a series. A new profile brings a checkpoint too, so it needs no fit.
CHECKPOINT_EVERY = 128
_SERIES_AT_ONCE = 2000


class _Group(NamedTuple):
    """What is stored of some series with one policy and basis."""

    policy: Policy
    basis: int
    series: list[Series]
    saved_ids: NDArray[np.int64]
    saved: Records
    samples_since: Records
    marks: NDArray[np.uint8]


def restore(tx: Transaction, fleet: Fleet, series_ids: NDArray[np.int64]) -> None:
    """Load the models of some series, all but those which only catch-up can rebuild."""
    if not len(series_ids):
        return
    first, *rest = np.array_split(series_ids, math.ceil(len(series_ids) / _SERIES_AT_ONCE))
    groups = _read_groups(tx, fleet, first)
    with ThreadPoolExecutor(1) as reader:  # Postgres has one core, while the kernel replays on the other.
        for some in rest:
            following = reader.submit(_read_groups, tx, fleet, some)
            _load(tx, fleet, groups)
            groups = following.result()
    _load(tx, fleet, groups)


def _read_groups(tx: Transaction, fleet: Fleet, series_ids: NDArray[np.int64]) -> list[_Group]:
    groups, catalogue = [], read_series(tx, series_ids.tolist()).values()
    for policy, basis, group in group_by_model(fleet.settings, catalogue):
        if new := [series.id for series in group if series.basis is None]:
            tx.run("save_basis", ids=np.array(new), basis=basis, zone=policy.rule.timezone)
        if basis != basis_of(policy_of(fleet.settings, group[0])):
            # What it scores from here on follows neither rule, so it must relearn even if the old one comes back.
            tx.run("queue_relearning", ids=(ids := np.array([series.id for series in group])))
            # The new rule may date an open incident otherwise, and only catch-up can tell that it is the same one.
            troubled = {row.series_id for row in tx.rows("list_series_in_trouble", ids=ids)}
            group = [series for series in group if series.id not in troubled]
        known = np.array([series.id for series in group if series.basis is not None], np.int64)
        saved_ids, saved = read_checkpoints(tx, known.tolist(), basis)
        if cut := _cut_among(tx, np.setdiff1d(known, saved_ids)):
            group, known = [series for series in group if series.id not in cut], np.setdiff1d(known, list(cut))
        after = np.full(len(known), FAR_PAST)
        after[np.searchsorted(known, saved_ids)] = saved["last_time"]
        samples = read_samples_after(tx, known, after, CHECKPOINT_EVERY)
        groups.append(_Group(policy, basis, group, saved_ids, saved, samples, fleet.silence_marks.of(tx, samples)))
    return groups


def _cut_among(tx: Transaction, unsaved: NDArray[np.int64]) -> set[int]:
    """Their samples are not all there was to them: catch-up starts from the snapshot that retention has kept."""
    return {row.series_id for row in tx.rows("list_cut_series", ids=unsaved)} if len(unsaved) else set()


def _load(tx: Transaction, fleet: Fleet, groups: list[_Group]) -> None:
    for policy, basis, group, saved_ids, saved, samples, marks in groups:
        fleet.add(group, policy, basis, link_derived(tx, [(series, policy) for series in group]))
        fleet.load(saved_ids, saved)
        rows, offsets, scored = fleet.score(samples, marks)
        counts = np.diff(offsets)
        fleet.drop(rows[(scored.done < counts) | (counts >= CHECKPOINT_EVERY)])
        unset = [series.id for series in group if series.is_retired or (series.basis is None and not policy.rule.watch)]
        rows = fleet.rows_of(np.array(unset, np.int64))
        save_fleet_statuses(tx, fleet, rows[rows >= 0])


def checkpoint_leads(series_ids: NDArray[np.int64]) -> NDArray[np.int64]:
    """Series that started together take turns, some neighbours at a time."""
    return series_ids // 64


def are_due_for_checkpoint(fleet: Fleet, rows: Rows) -> NDArray[np.bool_]:
    lead = checkpoint_leads(fleet.members["series_id"][rows])
    counts, saved_counts = fleet.models["count"][rows] + lead, fleet.members["saved_count"][rows] + lead
    are_due: NDArray[np.bool_] = counts // CHECKPOINT_EVERY > saved_counts // CHECKPOINT_EVERY
    return are_due


def checkpoint(tx: Transaction, fleet: Fleet, rows: Rows) -> None:
    for start in range(0, len(rows), _SERIES_AT_ONCE):
        some = rows[start : start + _SERIES_AT_ONCE]
        members = fleet.members[some]
        save_checkpoints(tx, members["series_id"].tolist(), members["basis"].tolist(), fleet.models.take(some))
    fleet.members["saved_count"][rows] = fleet.models["count"][rows]
