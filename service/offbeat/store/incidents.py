"""Incidents as rows, and the outbox that takes their transitions."""

import json
import math
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from offbeat.detect.records import Ending, Reason
from offbeat.store.database import Transaction


class Saved(NamedTuple):
    id: int
    told: str | None


class Span(NamedTuple):
    """Where a stored incident lies. An open one ends in FAR_FUTURE."""

    id: int
    started_at: int
    ended_at: int
    told: str | None


def save_incidents(tx: Transaction, incidents: Sequence[tuple[int, np.void, str]]) -> list[Saved | None]:
    """Insert or update each (series id, INCIDENT record, summary). None stands for one that a person has ended."""
    rows = [
        {
            "series_id": series_id,
            "summary": summary,
            "kind": Reason(record["reason"]).words,
            "ending": Ending(record["ending"]).words if record["ending"] != Ending.OPEN else None,
            **{name: int(record[name]) for name in ("started_at", "last_anomaly_at", "ended_at", "closed_at")},
            **{name: _known(record[name]) for name in ("value", "expected", "lower", "upper", "peak_score")},
        }
        for series_id, record, summary in incidents
    ]
    saved = {(r.series_id, r.started_at): Saved(r.id, r.told) for r in tx.rows("save_incidents", rows=json.dumps(rows))}
    return [saved.get((series_id, int(record["started_at"]))) for series_id, record, _ in incidents]


def _known(number: float) -> float | None:
    return float(number) if math.isfinite(number) else None


def read_spans(tx: Transaction, series_id: int, closed_after: int, started_before: int) -> list[Span]:
    rows = tx.rows("read_incident_spans", series_id=series_id, after=closed_after, before=started_before)
    return [Span(*row) for row in rows]


def announce(tx: Transaction, transitions: Sequence[tuple[int, str]]) -> None:
    """Put each (incident id, status) in the outbox, in order."""
    if transitions:
        ids, statuses = map(list, zip(*transitions, strict=True))
        tx.run("announce", ids=ids, statuses=statuses)


def announce_ends(tx: Transaction, ended: Iterable[Any]) -> None:
    """Of some incidents that have just ended, each with its `id` and `told`, resolve those that were told of."""
    announce(tx, [(incident.id, "resolved") for incident in ended if incident.told == "firing"])


class Raised(NamedTuple):
    """An incident of a job other than the detector. Such a job keeps at most one open for each series."""

    series_id: int
    kind: str
    started_at: int
    last_anomaly_at: int
    summary: str
    value: float = math.nan
    expected: float = math.nan
    lower: float = math.nan
    upper: float = math.nan
    peak_score: float = math.nan


def raise_incidents(
    tx: Transaction, origin: str, incidents: Sequence[Raised], *, reword: bool = False, tell: bool = True
) -> None:
    """Open each, or continue the one that is open, in the new words if `reword`. Each is announced once at most."""
    if incidents:
        rows = [{k: _known(v) if isinstance(v, float) else v for k, v in i._asdict().items()} for i in incidents]
        untold = tx.rows("raise_incidents", origin=origin, rows=json.dumps(rows), reword=reword)
        announce(tx, [(row.id, "firing") for row in untold if tell])


def withdraw_incidents(tx: Transaction, origin: str, series_ids: Sequence[int]) -> None:
    if series_ids:
        announce_ends(tx, tx.rows("withdraw_incidents_of", origin=origin, ids=list(series_ids)))


def end_incidents(tx: Transaction, origin: str, ends: Mapping[int, int], ending: str) -> None:
    """`ends` has the time for each series id."""
    if ends:
        announce_ends(
            tx, tx.rows("end_incidents", origin=origin, ids=list(ends), times=[*ends.values()], ending=ending)
        )
