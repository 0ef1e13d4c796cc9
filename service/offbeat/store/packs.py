"""The points of days that are not yet chunks, many to a row. The migration describes both kinds of pack."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from offbeat.runs import places_in_runs, run_offsets
from offbeat.store import binary
from offbeat.store.binary import Records
from offbeat.store.database import Transaction
from offbeat.store.records import POINT, RESULT_COLUMNS, SAMPLE, in_order
from offbeat.units import DAY, MINUTE

BLOCK_SERIES = 30  # Three full packs fill a page.
FOLD_EVERY = 30 * MINUTE

_MOST_A_PACK = 90  # One fills a page.
_WORTH_A_PACK = 16
# Neighbours fold together, which keeps their pages together, and a million series take up the whole period.
_FOLD_STAGGER = FOLD_EVERY * BLOCK_SERIES // 1_000_000

_PACKED = np.dtype([*SAMPLE.descr, ("results", "<f8", (len(RESULT_COLUMNS),)), ("reason", "<i2")])  # POINT's bytes.
_SHARED_OWNER = np.dtype([("block", "i8"), ("members", "u4")])
_OWNER = np.dtype([("series_id", "i8"), ("count", "i4")])


def append_points(tx: Transaction, points: Records) -> None:
    """Store POINT records that are sorted by series and time, and are later than all that their series have."""
    offsets = run_offsets(points["series_id"])
    is_many = np.repeat(np.diff(offsets) >= _WORTH_A_PACK, np.diff(offsets))
    write_series_packs(tx, points.compress(is_many))
    _write_shared_packs(tx, points.compress(~is_many))


def _write_shared_packs(tx: Transaction, points: Records) -> None:
    if not len(points):
        return
    turns = places_in_runs(run_offsets(points["series_id"]))
    if turns.any():
        order = np.argsort(turns, kind="stable")
        points, turns = points.take(order), turns[order]
    blocks, bits = np.divmod(points["series_id"], BLOCK_SERIES)
    offsets = run_offsets(turns, blocks)
    blocks = blocks[offsets[:-1]]
    head = {
        "block": blocks,
        "fold_at": binary.as_times(fold_times(blocks, tx.now)),
        "members": np.add.reduceat(1 << bits, offsets[:-1]).astype(np.int32),
    }
    _copy_packs(tx, "shared_packs", head, points, offsets)


def fold_times(blocks: NDArray[np.int64], now: int) -> NDArray[np.int64]:
    return now + (blocks * _FOLD_STAGGER - now) % FOLD_EVERY


def write_series_packs(tx: Transaction, points: Records) -> None:
    """POINT records, sorted by series and time."""
    if not len(points):
        return
    places = places_in_runs(run_offsets(points["series_id"], points["time"] // DAY))
    offsets = np.append(np.flatnonzero(places % _MOST_A_PACK == 0), len(points))
    _copy_packs(tx, "series_packs", {"series_id": points["series_id"][offsets[:-1]]}, points, offsets)


def _copy_packs(
    tx: Transaction, table: str, head: Mapping[str, NDArray[Any]], points: Records, offsets: NDArray[np.int64]
) -> None:
    starts, counts = offsets[:-1], np.diff(offsets)
    head = {
        **head,
        "top_score": np.nan_to_num(np.fmax.reduceat(points["score"], starts)).clip(max=1e38).astype(np.float32),
        "last_time": binary.as_times(np.maximum.reduceat(points["time"], starts)),
    }
    rows = []
    for count in np.unique(counts).tolist():  # Packs of one length are rows of one width, which numpy can encode.
        chosen = np.flatnonzero(counts == count)
        packs = points.view(_PACKED).take(starts[chosen, None] + np.arange(count))
        arrays = {
            "times": binary.as_times(packs["time"]),
            "values": packs["value"],
            "results": packs["results"].reshape(len(chosen), -1),
            "reasons": packs["reason"],
        }
        rows.append(binary.encode_columns({name: column[chosen] for name, column in head.items()} | arrays))
    tx.copy(table, b"".join(rows))


def fold(tx: Transaction, blocks: list[int]) -> None:
    if blocks:
        taken = tx.row("take_shared_packs", blocks=blocks)
        write_series_packs(tx, in_order(_points(_members(taken.owners), taken)))


def take_points(tx: Transaction, series_ids: list[int], since: list[int], until: list[int]) -> Records:
    """Remove the points of one range a series, both ends included, and return them by series and time."""
    ranges = {"series_ids": series_ids, "since": since, "until": until}
    # A shared pack never changes: one that holds a wanted point is folded, and the rest is each series' own affair.
    fold(tx, [row.block for row in tx.rows("find_shared_blocks", **ranges)])
    taken = tx.row("take_series_packs", **ranges)
    points = in_order(_points(_repeated(taken.owners), taken))
    order = np.argsort(series_ids)
    places = order[np.searchsorted(series_ids, points["series_id"], sorter=order)]
    is_inside = (points["time"] >= np.take(since, places)) & (points["time"] <= np.take(until, places))
    write_series_packs(tx, points.compress(~is_inside))
    return points.compress(is_inside)


def read_samples_after(tx: Transaction, series_ids: NDArray[np.int64], after: NDArray[np.int64], most: int) -> Records:
    """For many series at once, whose ids must rise. One that has over `most` may come with gaps.

    Packs travel whole: to pick the samples out in SQL takes ten times as long.
    """
    if not len(series_ids):
        return np.zeros(0, SAMPLE)
    found = tx.row("read_samples_after", series_ids=series_ids, after=after, most=most)
    own = _samples(_repeated(found.owners), found.times, found.values)
    shared = _samples(_members(found.shared_owners), found.shared_times, found.shared_values)
    samples = np.concatenate([binary.decode_records(found.compacted, SAMPLE, ["time"]), own, shared])
    places = np.searchsorted(series_ids, samples["series_id"]).clip(max=len(series_ids) - 1)
    return in_order(samples.compress((series_ids[places] == samples["series_id"]) & (samples["time"] > after[places])))


def _members(owners: bytes | None) -> NDArray[np.int64]:
    packs = binary.decode_records(owners, _SHARED_OWNER, [])
    places, bits = np.nonzero(packs["members"][:, None] & (1 << np.arange(BLOCK_SERIES, dtype=np.uint32)))
    return np.asarray(packs["block"][places] * BLOCK_SERIES + bits)


def _repeated(owners: bytes | None) -> NDArray[np.int64]:
    packs = binary.decode_records(owners, _OWNER, [])
    return np.repeat(packs["series_id"], packs["count"])


def _samples(
    series_ids: NDArray[np.int64], times: bytes | None, values: bytes | None, layout: np.dtype[np.void] = SAMPLE
) -> Records:
    samples = np.empty(len(series_ids), layout)
    samples["series_id"] = series_ids
    samples["time"] = binary.decode_elements(times, ">i8") + binary.POSTGRES_EPOCH
    samples["value"] = binary.decode_elements(values, ">f8")
    return samples


def _points(series_ids: NDArray[np.int64], packs: Any) -> Records:
    points = _samples(series_ids, packs.times, packs.values, _PACKED)
    points["results"] = binary.decode_elements(packs.results, ">f8").reshape(-1, len(RESULT_COLUMNS))
    points["reason"] = binary.decode_elements(packs.reasons, ">i2")
    return points.view(POINT)
