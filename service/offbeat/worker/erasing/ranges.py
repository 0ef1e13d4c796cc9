"""Deleting a stretch of a series. Every step asks for a replay, so it can be interrupted at any point."""

from functools import partial

import numpy as np
from sqlalchemy import Engine

from offbeat.store.catch_ups import hold_back, joined_arrivals
from offbeat.store.database import Transaction
from offbeat.store.packs import take_points
from offbeat.store.points import read_points, replace_points
from offbeat.units import DAY
from offbeat.worker.erasing.steps import DAYS_A_STEP, EVENTS_A_STEP, step


def delete_range(engine: Engine, series_id: int, since: int, until: int, patience_seconds: float) -> None:
    """Both ends are included."""
    start: int | None = since
    while start is not None:
        start = step(engine, partial(_delete_next, series_id, since, start, until), patience_seconds)


def _delete_next(series_id: int, since: int, start: int, until: int, tx: Transaction) -> int | None:
    """Returns where to go on, if anywhere."""
    span = {"series_id": series_id, "since": start, "until": until}
    days = [row.day for row in tx.rows("list_chunk_days", most=DAYS_A_STEP, **span)]
    events = tx.rows("delete_events", most=EVENTS_A_STEP, **span)
    ends = [until]
    ends += [days[-1] + DAY - 1] if len(days) == DAYS_A_STEP else []
    ends += [max(event.time for event in events) - 1] if len(events) == EVENTS_A_STEP else []
    span["until"] = stop = min(ends)

    firsts = [event.time for event in events]
    firsts += _delete_from_chunks(tx, series_id, [day for day in days if day <= stop], start, stop)
    firsts += take_points(tx, [series_id], [start], [stop])["time"][:1].tolist()
    if tx.run("delete_summaries_before_cut", **span).rowcount:
        firsts.append(since)
    for row in tx.rows("take_waiting_between", **span):
        waiting = joined_arrivals([row])
        hold_back(tx, waiting[(waiting["time"] < start) | (waiting["time"] > stop)])
    if firsts:
        tx.run("note_gap", series_id=series_id, since=min(firsts))
    return stop + 1 if stop < until else None


def _delete_from_chunks(tx: Transaction, series_id: int, days: list[int], start: int, stop: int) -> list[int]:
    """Returns a time at or before the first deleted sample, unless there is no chunk to delete from."""
    if not days:
        return []
    end = days[-1] + DAY
    before, after = read_points(tx, series_id, days[0], start - 1), read_points(tx, series_id, stop + 1, end - 1)
    replace_points(tx, series_id, days[0], end, np.concatenate([before, after]), packs_since=end)
    return [max(days[0], start)]
