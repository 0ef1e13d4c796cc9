"""The tick's part in derived series: handing on what their sources have just received."""

import numpy as np

from offbeat.settings import Settings
from offbeat.store.binary import Records
from offbeat.store.database import Transaction
from offbeat.store.inbox import as_arrivals
from offbeat.store.points import append_events
from offbeat.store.records import SAMPLE
from offbeat.store.series import read_series
from offbeat.worker.arrivals import keep_latest
from offbeat.worker.derived import derive_rates, link_derived, mark_buckets
from offbeat.worker.fleet import Fleet
from offbeat.worker.policies import policy_of

_NO_EVENTS = -1


def set_events_aside(tx: Transaction, fleet: Fleet, settings: Settings, arrivals: Records) -> Records:
    """Events are all kept, in any order, and never scored. Returns the other arrivals."""
    if not settings.has_rule_with("shaping", "aggregate"):
        return arrivals
    series_ids, places = np.unique(arrivals["series_id"], return_inverse=True)
    rows = fleet.rows_of(series_ids)
    held, targets = fleet.members[rows[rows >= 0]], np.full(len(rows), _NO_EVENTS)
    targets[rows >= 0] = np.where(held["takes_events"], held["derived_id"], _NO_EVENTS)
    behind = read_series(tx, series_ids[rows < 0].tolist()).values()
    eventful = [(series, policy) for series in behind if (policy := policy_of(settings, series)).shaping.aggregate]
    derived = link_derived(tx, eventful)
    for series, _ in eventful:
        targets[np.searchsorted(series_ids, series.id)] = derived.get(series.id, 0)
    is_event = (targets[places] != _NO_EVENTS) & ~np.isnan(arrivals["value"])
    append_events(tx, arrivals[is_event])
    mark_buckets(tx, targets[places][is_event], arrivals[is_event])
    return arrivals.compress(~is_event)


def pass_on_to_derived(tx: Transaction, fleet: Fleet, arrivals: Records) -> None:
    rows = fleet.rows_of(arrivals["series_id"])
    derived_ids, is_counter = fleet.members["derived_id"][rows], fleet.members["is_counter"][rows]
    is_member = (derived_ids > 0) & ~is_counter
    mark_buckets(tx, derived_ids[is_member], arrivals[is_member])
    readings = arrivals[(derived_ids > 0) & is_counter]
    if not len(readings):
        return
    rows = fleet.rows_of(np.unique(readings["series_id"]))
    rows = rows[fleet.models["count"][rows] > 0]
    previous = np.empty(len(rows), SAMPLE)
    previous["series_id"] = fleet.members["series_id"][rows]
    previous["time"], previous["value"] = fleet.models["last_time"][rows], fleet.models["last_value"][rows]
    readings, _ = keep_latest(np.concatenate([as_arrivals(previous), readings]))
    derive_rates(tx, fleet.members["derived_id"][fleet.rows_of(readings["series_id"])], readings)
