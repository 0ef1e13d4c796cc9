"""Turning the detector's incidents into rows and outbox transitions."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from offbeat.alerts.wording import describe
from offbeat.detect.records import Ending, Reason
from offbeat.rules import Rule
from offbeat.selectors import series_name
from offbeat.settings import Settings
from offbeat.store.binary import Records
from offbeat.store.database import Transaction
from offbeat.store.feedback import read_tolerated_scores
from offbeat.store.incidents import Span, announce, announce_ends, read_spans, save_incidents
from offbeat.store.series import read_series
from offbeat.units import FAR_FUTURE, HOUR
from offbeat.worker.policies import policy_of

# A fast series has a band within minutes, before it has shown what it does in a quarter of an hour. For the shorter of
# these, nobody is told what that band finds.
_TRIAL, _TRIAL_STEPS = HOUR, 240


class Found(NamedTuple):
    series_id: int
    record: np.void
    is_live: bool
    follows_live: bool  # A live sample has just arrived before its end, and so may be what brought it to light.


def found(series_id: int, model: np.void, rule: Rule, record: np.void, live: Records) -> Found:
    """An incident is live if one of the `live` samples, which have just arrived, lies within it."""
    is_tried = live["time"] >= model["first_time"] + min(_TRIAL, _TRIAL_STEPS * int(model["step"]))
    is_breach = ((live["value"] > rule.max) | (live["value"] < rule.min)) & (live["time"] >= record["started_at"])
    is_of_limit = record["reason"] in (Reason.ABOVE_MAX, Reason.BELOW_MIN)
    live_times = live["time"][is_tried | is_breach | is_of_limit]
    before_end = live_times[live_times <= record["last_anomaly_at"]]
    return Found(series_id, record, bool((before_end >= record["started_at"]).any()), len(before_end) > 0)


def transitions(told: str | None, *, is_open: bool, is_live: bool) -> list[str]:
    """
    >>> transitions(None, is_open=False, is_live=True), transitions("firing", is_open=True, is_live=True)
    (['firing', 'resolved'], [])
    """
    fires = is_live and (told is None or (told == "resolved" and is_open))
    resolves = not is_open and (fires or told == "firing")
    return ["firing"] * fires + ["resolved"] * resolves


def is_tolerated(record: np.void, tolerated_score: float, fixed_limit: float) -> bool:
    """Whether someone has called the like of it normal. That never overrules a `min` or `max` on its side."""
    return bool(record["peak_score"] <= tolerated_score) and math.isinf(fixed_limit)


def record_incidents(tx: Transaction, settings: Settings, incidents: Sequence[Found]) -> None:
    if not incidents:
        return
    catalogue = read_series(tx, {incident.series_id for incident in incidents})
    tolerated = read_tolerated_scores(tx, catalogue)
    worded, judged = [], []
    for incident in incidents:
        series, record = catalogue[incident.series_id], incident.record
        rule = policy_of(settings, series).rule
        is_rise = bool(record["value"] >= record["expected"])
        if is_tolerated(record, tolerated.get((series.id, is_rise), 0), rule.max if is_rise else rule.min):
            record = record.copy()
            record["ended_at"], record["ending"] = record["last_anomaly_at"], Ending.CALLED_NORMAL
            incident = incident._replace(record=record, is_live=False)
        judged.append(incident)
        worded.append((series.id, record, describe(series_name(series.metric, series.labels), record, rule.timezone)))
    news = [
        (saved.id, status)
        for incident, saved in zip(judged, save_incidents(tx, worded), strict=True)
        if saved
        for status in transitions(saved.told, is_open=_is_open(incident), is_live=incident.is_live)
    ]
    announce(tx, news)


def reconcile_incidents(
    tx: Transaction, settings: Settings, series_id: int, replayed: Sequence[Found], after: int, before: int, cut_at: int
) -> None:
    """Make the stored incidents agree with a replay of the samples between two times. Ids survive by overlap."""
    stored = read_spans(tx, series_id, max(after, cut_at - 1), before)
    unfinished = before != FAR_FUTURE
    partners = _pair(replayed, stored, is_last=not unfinished)
    orphans = [span for span in stored if span not in partners.values()]
    # The samples behind one that began before the cut are gone, so a replay can't say that it never happened.
    orphans = [span for span in orphans if span.started_at >= cut_at or span.ended_at == FAR_FUTURE]
    if unfinished:
        # What reaches past the replay's end is decided in its next turn.
        orphans = [span for span in orphans if span.ended_at < before]
    if orphans:
        tx.run("withdraw_incidents", ids=[span.id for span in orphans])
        announce_ends(tx, orphans)
    settled = []
    for place, incident in enumerate(replayed):
        partner, started_at = partners.get(place), int(incident.record["started_at"])
        if partner and partner.started_at != started_at:
            tx.run("move_incident_start", id=partner.id, started_at=started_at)
        if not (unfinished and _is_open(incident) and partner and partner.ended_at != FAR_FUTURE):
            settled.append(incident if partner else incident._replace(is_live=incident.follows_live))
    record_incidents(tx, settings, settled)


def _pair(replayed: Sequence[Found], stored: Sequence[Span], *, is_last: bool) -> dict[int, Span]:
    """For each replayed incident, by its place, the stored one with the same start or else the first that overlaps."""
    by_start = {span.started_at: span for span in stored}
    starts = [int(incident.record["started_at"]) for incident in replayed]
    partners = {}
    # First of all, what is still going on keeps its id, or an outage that a replay splits would seem to be over.
    both_open = is_last and replayed and stored and _is_open(replayed[-1]) and stored[-1].ended_at == FAR_FUTURE
    if both_open and starts[-1] not in by_start:
        partners[len(starts) - 1] = by_start.pop(stored[-1].started_at)
    partners |= {place: by_start.pop(start) for place, start in enumerate(starts) if start in by_start}
    for place, start in enumerate(starts):
        end = replayed[place].record["ended_at"]
        overlapping = (span for span in by_start.values() if span.started_at <= end and start <= span.ended_at)
        if place not in partners and (span := next(overlapping, None)):
            partners[place] = by_start.pop(span.started_at)
    return partners


def _is_open(incident: Found) -> bool:
    return bool(incident.record["ending"] == Ending.OPEN)
