"""Incidents as rows, and the outbox that takes their transitions."""

import json
import math
from collections.abc import Sequence
from typing import NamedTuple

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
