"""The job that closes buckets: of events, and of series that a rule merges."""

from typing import Any

import numpy as np
import polars as pl
from sqlalchemy import Engine

from offbeat.ingest.grid import Grid, Times, usual_gaps
from offbeat.ingest.sources.reader import Floats, Samples
from offbeat.ingest.sources.shaping import over_time
from offbeat.runs import runs
from offbeat.settings import Settings
from offbeat.settings.shaping import Shaping
from offbeat.store import binary
from offbeat.store.binary import Records
from offbeat.store.database import Transaction, transaction
from offbeat.store.leases import Leases, fence
from offbeat.store.packed import enqueue, retract
from offbeat.store.points import read_samples
from offbeat.store.records import SAMPLE, columns_of, in_order
from offbeat.store.series import read_series
from offbeat.units import DAY, FAR_FUTURE, HOUR, MINUTE, WEEK, parse_step
from offbeat.worker.faults import Quarantine
from offbeat.worker.policies import policy_of

_SPAN_A_TURN = 6 * HOUR
_BUCKETS_A_TURN = 100
_HOLD_LIMIT = DAY
_MEMBER_LOOKBACK = 5 * MINUTE
_JITTER = 1.1
_MERGES = {"sum": np.nansum, "mean": np.nanmean, "min": np.nanmin, "max": np.nanmax}


def close_buckets(engine: Engine, settings: Settings, leases: Leases, quarantine: Quarantine) -> bool:
    """Whether more may be due."""
    with transaction(engine) as tx:
        if not tx.row("has_buckets").answer:
            return False
        horizon = tx.row("read_intake_horizon").horizon
        shards = dict(tx.rows("list_due_buckets", shards=list(leases), horizon=horizon))

    def close(ids: list[int]) -> bool:
        [series_id] = ids
        with transaction(engine) as tx:
            fence(tx, {shards[series_id]: leases[shards[series_id]]})
            return _take_turn(tx, settings, series_id, horizon)

    return sum(quarantine.run("series {} gets no buckets for now", [series_id], close) for series_id in shards) > 0


def _take_turn(tx: Transaction, settings: Settings, series_id: int, horizon: int) -> bool:
    """Close the next buckets, or else redo closed ones that late samples have touched."""
    marks = tx.row("take_bucket_marks", series_id=series_id)
    members = tx.rows("read_members", series_id=series_id, since=min(marks.since, marks.closed_until))
    catalogue = read_series(tx, [series_id, *(member.id for member in members[:1])])
    policy = policy_of(settings, catalogue[members[0].id]) if members else None
    if not policy or not policy.shaping.makes_buckets:
        tx.run("save_bucket_cursor", series_id=series_id, closed_until=marks.closed_until, due_at=FAR_FUTURE)
        return False
    shaping, grid = policy.shaping, Grid(parse_step(policy.shaping.step), policy.rule.timezone)
    closable = grid.floor(min(horizon, *(member.behind_since for member in members)) - shaping.delay)
    closed = marks.closed_until
    if closed == FAR_FUTURE:
        closed = max(min(grid.floor(catalogue[series_id].created_at), closable), grid.floor(marks.since))

    stale_since, was_closed = marks.since, closed
    if marks.cut_at is not None:  # Earlier buckets can't be redone, as retention has taken what they were made of.
        stale_since = max(stale_since, grid.after(marks.cut_at - 1))
    if closed < closable:
        edges = _next_edges(grid, closed, closable)
        # A bucket arrives when it closes, however long the worker was away.
        _write(tx, series_id, edges, _bucket_values(tx, members, edges, shaping), int(edges[1]), closed)
        closed = int(edges[-1])
    elif stale_since < closed:
        edges = _next_edges(grid, min(_skip_silence(tx, members, grid, stale_since), closed), closed)
        if len(edges) > 1:
            _write(tx, series_id, edges, _bucket_values(tx, members, edges, shaping), horizon, marks.live_since)
        stale_since = int(edges[-1])
    if stale_since < was_closed:
        for since, is_history in ((stale_since, True), (max(stale_since, marks.live_since), False)):
            tx.run("mark_buckets", ids=[series_id], since=[since], is_history=is_history)
    tx.run("save_bucket_cursor", series_id=series_id, closed_until=closed, due_at=grid.after(closed) + shaping.delay)
    return (stale_since, closed) != (marks.since, was_closed)


def _next_edges(grid: Grid, start: int, limit: int) -> Times:
    return grid.edges(start, min(limit, start + max(_SPAN_A_TURN, _BUCKETS_A_TURN * grid.step.micros)))


def _skip_silence(tx: Transaction, members: list[Any], grid: Grid, since: int) -> int:
    """A series that was silent for long had retired. So one row dated 1970 brings no decades of zeros."""
    longest_gap = max(WEEK, _BUCKETS_A_TURN * grid.step.micros)
    following = tx.row("find_next_member_sample", ids=[member.id for member in members], since=since - longest_gap).time
    return grid.floor(max(since, following)) if following < FAR_FUTURE else FAR_FUTURE


def _bucket_values(tx: Transaction, members: list[Any], edges: Times, shaping: Shaping) -> Floats:
    gaps = shaping.gaps or usual_gaps(shaping.aggregate)
    lookback = _HOLD_LIMIT if gaps == "hold" else 0 if shaping.aggregate else 2 * _MEMBER_LOOKBACK
    span = {"since": int(edges[0]) - lookback, "until": int(edges[-1]) - 1}
    row = tx.row("read_member_samples", ids=[member.id for member in members], **span)
    samples = binary.decode_records(row.records, SAMPLE, ["time"])
    if shaping.aggregate:
        times, values = columns_of(samples[np.argsort(samples["time"], kind="stable")])
        return _aggregated(edges, times, values, shaping.aggregate, gaps)
    samples = in_order(samples)
    ends = {member.id: member.ended_at for member in members}
    shares = [_share(edges, samples[run], ends, gaps) for run in runs(samples["series_id"])]
    table = np.array(shares).reshape(-1, len(edges) - 1)
    result, has_any = np.full(len(edges) - 1, 0.0 if gaps == "zero" else np.nan), ~np.isnan(table).all(axis=0)
    if has_any.any():
        result[has_any] = _MERGES[shaping.merge](table[:, has_any], axis=0)  # type: ignore[operator]
    return result


def _aggregated(edges: Times, times: Times, values: Floats, aggregate: str, gaps: str) -> Floats:
    """One value for each bucket between the edges, or NaN."""
    result = np.full(len(edges) - 1, 0.0 if gaps == "zero" else np.nan)
    if gaps == "hold" and usual_gaps(aggregate) != "zero":
        held = over_time(Samples(times, values), edges, "avg" if aggregate == "mean" else aggregate, _HOLD_LIMIT)
        result[np.searchsorted(edges, held.times)] = held.values
        return result
    rows = pl.DataFrame({"bucket": np.searchsorted(edges, times, side="right") - 1, "value": values})
    totals = rows.filter(pl.col("bucket") >= 0).group_by("bucket").agg(getattr(pl.col("value"), aggregate)())
    result[totals["bucket"].to_numpy()] = totals["value"].to_numpy()
    return result


def _share(edges: Times, samples: Records, ends: dict[int, int], gaps: str) -> Floats:
    """One member's mean in each bucket. Between samples that are further apart than a bucket, its last value stands."""
    times, values = columns_of(samples)
    means = _aggregated(edges, times, values, "mean", "missing")
    latest = np.searchsorted(times, edges[1:]) - 1
    spacing = np.diff(times, prepend=times[0])[latest]
    # Only while its next sample is not yet due, or a pod would be counted beside the one that replaced it.
    is_between_samples = times[latest] + np.minimum(spacing, _MEMBER_LOOKBACK) * _JITTER >= edges[1:]
    stands = (latest >= 0) & (times[latest] + _HOLD_LIMIT >= edges[:-1] if gaps == "hold" else is_between_samples)
    ended_at = ends[int(samples["series_id"][0])]
    stands &= ~((times[latest] <= ended_at) & (ended_at < edges[1:]))
    return np.where(np.isnan(means) & stands, values[latest], means)


def _write(tx: Transaction, series_id: int, edges: Times, values: Floats, received_at: int, live_since: int) -> None:
    samples = np.empty(len(values), SAMPLE)
    samples["series_id"], samples["time"], samples["value"] = series_id, edges[:-1], values
    is_known, is_live = np.isfinite(values), edges[1:] > live_since
    stored = read_samples(tx, [series_id], [int(edges[0])], [int(edges[-1]) - 1])
    retract(tx, series_id, np.setdiff1d(stored["time"], samples["time"][is_known]))
    enqueue(tx, samples[is_known & ~is_live], received_at, is_history=True)
    enqueue(tx, samples[is_known & is_live], received_at, is_history=False)
