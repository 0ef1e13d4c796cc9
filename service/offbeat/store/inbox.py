"""The two inboxes, and `rejected`: samples that have been accepted and not yet looked at."""

from collections.abc import Collection, Iterable

import numpy as np
from numpy.typing import NDArray

from offbeat.ingest.batch import MAX_KEY_BYTES, Batch
from offbeat.store import binary
from offbeat.store.binary import Records
from offbeat.store.database import Transaction
from offbeat.store.directory import Directory
from offbeat.store.packed import MOST_A_DRAIN, enqueue
from offbeat.store.records import SAMPLE

ARRIVAL = np.dtype([*SAMPLE.descr, ("arrival", "<i8"), ("received_at", "<i8"), ("is_history", "?")])

_MOST_PACKED_ROWS = 5000
_DRAINED = np.dtype([("time", "i8"), ("value", "f8"), ("arrival", "i8"), ("received_at", "i8")])


def reject_replaced(tx: Transaction, samples: Records) -> None:
    if len(samples):
        ids, times, values = (samples[name].tolist() for name in ("series_id", "time", "value"))
        tx.run("reject_replaced", ids=ids, times=times, values=values)


def submit(tx: Transaction, directory: Directory, batch: Batch, *, is_history: bool) -> int:
    """The way in for all but SQL. Returns how many samples did not have to go to `rejected`."""
    if not len(batch.times):
        return 0
    return submit_together(tx, directory, [batch], tx.row("read_clock").now, is_history=is_history)[0]


def submit_together(
    tx: Transaction, directory: Directory, batches: Iterable[Batch], now: int, *, is_history: bool
) -> list[int]:
    """Each batch gets its own count, and they share the rows of the packed inbox."""
    admitted = [directory.admit(tx, batch, np.full(len(batch.times), now)) for batch in batches]
    samples = np.concatenate([part.samples for part in admitted])
    enqueue(tx, samples, now, is_history=is_history, shards=directory.shards_of(samples["series_id"]))
    return [len(part.usable) - part.rejected for part in admitted]


def drain(tx: Transaction, shards: Collection[int], directory: Directory) -> tuple[Records, bool]:
    """Take the oldest arrivals of some shards out of both inboxes, as ARRIVAL records, and say if more are left."""
    spans = {row.shard: (row.first, row.last) for row in tx.rows("read_arrival_spans", shards=list(shards))}
    packed = tx.rows("list_packed", shards=list(shards), most=_MOST_PACKED_ROWS)
    if not spans and not packed:
        return np.empty(0, ARRIVAL), False
    # One cut for both inboxes and all shards, so that a correction never overtakes its original.
    cut = min([first for first, _ in spans.values()] + [row.arrival for row in packed[:1]]) + MOST_A_DRAIN
    past_limit = np.flatnonzero(np.cumsum([row.size for row in packed]) >= MOST_A_DRAIN)
    if len(past_limit):
        cut = min(cut, packed[past_limit[0]].arrival + 1)
    if is_cut_short := len(packed) == _MOST_PACKED_ROWS:
        cut = min(cut, packed[-1].arrival + 1)
    newest = max([last for _, last in spans.values()] + [row.arrival for row in packed[-1:]])
    cut = min(cut, newest + 1)
    parts = [_unpack(*row) for row in tx.rows("drain_packed", shards=list(shards), cut=cut)] if packed else []
    parts.append(_drain_rows(tx, [shard for shard, (first, _) in spans.items() if first < cut], cut, directory))
    return np.concatenate(parts), cut <= newest or is_cut_short


def _drain_rows(tx: Transaction, shards: list[int], cut: int, directory: Directory) -> Records:
    drained = [tx.row("drain_partition", shard, cut=cut, max_key_bytes=MAX_KEY_BYTES) for shard in shards]
    keys = [key for part in drained if part.keys for key in part.keys.split(b"\0")]
    rows = binary.decode_records(b"".join(part.records or b"" for part in drained), _DRAINED, ["time", "received_at"])
    batch = Batch(keys, np.arange(len(keys)), rows["time"], rows["value"])
    usable, samples, _ = directory.admit(tx, batch, rows["received_at"])
    return as_arrivals(samples, rows["arrival"][usable], rows["received_at"][usable], False)


def _unpack(samples: bytes, arrival: int, received_at: int, is_history: bool) -> Records:
    return as_arrivals(np.frombuffer(samples, SAMPLE), arrival, received_at, is_history)


def as_arrivals(
    samples: Records,
    arrival: int | NDArray[np.int64] = 0,
    received_at: int | NDArray[np.int64] = 0,
    is_history: bool = True,
) -> Records:
    """The defaults suit samples that are stored already: they came before all others, and are no news."""
    arrivals = np.empty(len(samples), ARRIVAL)
    for name in SAMPLE.names or ():
        arrivals[name] = samples[name]
    arrivals["arrival"], arrivals["received_at"], arrivals["is_history"] = arrival, received_at, is_history
    return arrivals
