"""The tick: drain the inboxes, score all series in one kernel call, and write what follows, in one transaction."""

import time
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from offbeat.detect.records import Status
from offbeat.detect.scoring import Scored
from offbeat.runs import run_offsets
from offbeat.settings import Settings
from offbeat.store.binary import Records
from offbeat.store.catch_ups import hold_back, read_behind, release_finished, request_catch_up
from offbeat.store.database import Transaction
from offbeat.store.inbox import drain, reject_replaced
from offbeat.store.leases import Leases, fence
from offbeat.store.packs import append_points
from offbeat.store.points import read_samples
from offbeat.store.records import SAMPLE, with_results
from offbeat.units import DAY
from offbeat.worker.arrivals import are_live, keep_latest
from offbeat.worker.feeding import pass_on_to_derived, set_events_aside
from offbeat.worker.fleet import Fleet, Rows
from offbeat.worker.incidents import Found, found, record_incidents
from offbeat.worker.learn import learn_now
from offbeat.worker.restore import are_due_for_checkpoint, checkpoint, restore
from offbeat.worker.rhythms import Rhythms
from offbeat.worker.statuses import save_fleet_statuses

_MOST_PROGRESS_NOTES = 2000


class Ticked(NamedTuple):
    scored: bool = False
    more_waits: bool = False
    held_back: bool = False


def tick(
    tx: Transaction,
    fleet: Fleet,
    rhythms: Rhythms,
    settings: Settings,
    leases: Leases,
    seconds_for_fits: float,
    *,
    loads_models: bool,
) -> Ticked:
    """The samples of a series whose model is not in memory go to catch-up."""
    if not tx.row("has_work_for_tick", shards=list(leases)).answer:
        return Ticked()
    fence(tx, leases)
    replaying = np.array([row.series_id for row in tx.rows("start_requested_replays", shards=list(leases))], np.int64)
    fleet.drop(fleet.rows_of(replaying))
    returned = release_finished(tx, leases)
    drained, more_waits = drain(tx, leases, fleet.directory)
    rhythms.follow(tx, leases)
    rhythms.note(drained)
    arrivals = np.concatenate([returned, drained])
    behind = read_behind(tx, leases)
    if loads_models:
        restore(tx, fleet, np.setdiff1d(arrivals["series_id"][fleet.rows_of(arrivals["series_id"]) < 0], behind))

    arrivals, replaced = keep_latest(set_events_aside(tx, fleet, settings, arrivals))
    reject_replaced(tx, replaced)
    is_behind = np.isin(arrivals["series_id"], behind)
    hold_back(tx, arrivals[is_behind])
    arrivals = arrivals[~is_behind]

    in_order, out_of_order = _split_off_late(tx, fleet, arrivals)
    unscored = _score_and_fit(tx, fleet, settings, in_order, seconds_for_fits)
    for_catch_up = np.concatenate([out_of_order, unscored])
    if len(for_catch_up):
        series_ids = np.unique(for_catch_up["series_id"])
        fleet.drop(fleet.rows_of(series_ids))
        request_catch_up(tx, series_ids.tolist(), int(for_catch_up["arrival"].min()))
        hold_back(tx, for_catch_up)
    return Ticked(len(in_order) > 0, more_waits, len(for_catch_up) + len(replaying) > 0)


def _split_off_late(tx: Transaction, fleet: Fleet, arrivals: Records) -> tuple[Records, Records]:
    """Those that the kernel can take now, and all the samples of each series that needs catch-up."""
    rows = fleet.rows_of(arrivals["series_id"])
    is_held = rows >= 0
    is_late = np.zeros(len(arrivals), bool)
    is_late[is_held] = arrivals["time"][is_held] <= fleet.models["last_time"][rows[is_held]]
    is_news = np.ones(len(arrivals), bool)
    is_news[is_late] = ~_already_stored(tx, arrivals[is_late])
    troubled = arrivals["series_id"][is_news & (is_late | ~is_held | arrivals["is_history"])]
    needs_catch_up = np.isin(arrivals["series_id"], troubled)
    return arrivals[is_news & ~needs_catch_up], arrivals[is_news & needs_catch_up]


def _already_stored(tx: Transaction, late: Records) -> NDArray[np.bool_]:
    """Senders retry whole batches, and files get imported twice. Neither is worth a replay."""
    if not len(late):
        return np.zeros(0, bool)
    days = run_offsets(late["series_id"], late["time"] // DAY)
    first, last = late[days[:-1]], late[days[1:] - 1]
    stored = read_samples(tx, first["series_id"].tolist(), first["time"].tolist(), last["time"].tolist())
    whole = np.dtype((np.void, SAMPLE.itemsize))
    return np.isin(late[list(SAMPLE.names or ())].astype(SAMPLE).view(whole), stored.view(whole))


def _score_and_fit(tx: Transaction, fleet: Fleet, settings: Settings, arrivals: Records, seconds: float) -> Records:
    """A profile that is not ready is fitted here if time allows, at a tenth of the cost of a catch-up."""
    unscored, given_up = _score(tx, fleet, settings, arrivals), []
    deadline = time.monotonic() + seconds
    while len(unscored):
        offsets = run_offsets(unscored["series_id"])
        rows = fleet.rows_of(unscored["series_id"][offsets[:-1]])
        # Catch-up does better on a longer stretch, as it compacts the days that later fits read.
        is_short = unscored["time"][offsets[1:] - 1] - unscored["time"][offsets[:-1]] < DAY
        learn_now(tx, fleet, rows[is_short], deadline)
        is_ready = np.repeat([row in fleet.fits for row in rows.tolist()], np.diff(offsets))
        given_up.append(unscored.compress(~is_ready))
        unscored = _score(tx, fleet, settings, unscored.compress(is_ready))
    return np.concatenate([unscored, *given_up])


def _score(tx: Transaction, fleet: Fleet, settings: Settings, arrivals: Records) -> Records:
    """Returns the samples that must wait, because they need a profile that is not ready."""
    if not len(arrivals):
        return arrivals
    pass_on_to_derived(tx, fleet, arrivals)
    rows = fleet.rows_of(arrivals["series_id"][run_offsets(arrivals["series_id"])[:-1]])
    status, profile = fleet.models["status"][rows], fleet.models["profile_through"][rows]

    rows, offsets, scored = fleet.score(arrivals, fleet.silence_marks.of(tx, arrivals))

    is_scored = np.arange(len(arrivals)) < np.repeat(offsets[:-1] + scored.done, np.diff(offsets))
    append_points(tx, with_results(arrivals, scored.results).compress(is_scored))
    record_incidents(tx, settings, _found(fleet, rows, offsets, arrivals, scored))
    has_new_profile = fleet.models["profile_through"][rows] != profile
    has_new_status = fleet.models["status"][rows] != status
    is_learning = status == Status.LEARNING
    # What a learning series lacks changes with each sample. For a whole fleet at once, that is not worth a write each.
    tells_progress = is_learning & (np.count_nonzero(is_learning) <= _MOST_PROGRESS_NOTES)
    save_fleet_statuses(tx, fleet, rows[has_new_profile | has_new_status | tells_progress])
    for row in rows[has_new_profile].tolist():
        del fleet.fits[row]
    checkpoint(tx, fleet, rows[has_new_profile | are_due_for_checkpoint(fleet, rows)])
    fleet.queue_fits(rows)
    return arrivals[~is_scored]


def _found(fleet: Fleet, rows: Rows, offsets: NDArray[np.int64], arrivals: Records, scored: Scored) -> list[Found]:
    incidents = []
    for place, record in zip(scored.incident_series.tolist(), scored.incidents, strict=True):
        member, own = fleet.members[rows[place]], arrivals[offsets[place] : offsets[place + 1]]
        is_live = are_live(own, member["created_at"], fleet.models["step"][rows[place]], member["notify_within"])
        rule = fleet.rules[int(member["rule_id"])]
        incidents.append(found(int(member["series_id"]), fleet.models[rows[place]], rule, record, own[is_live]))
    return incidents
