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
_PARTS_OF_A_BACKLOG = 10
_MOST_OF_A_BACKLOG = 2_000_000
_DRAINED = np.dtype([("time", "i8"), ("value", "f8"), ("arrival", "i8"), ("received_at", "i8")])


def reject_replaced(tx: Transaction, samples: Records) -> None:
    if len(samples):
        ids, times, values = (samples[name].tolist() for name in ("series_id", "time", "value"))
        tx.run("reject_replaced", ids=ids, times=times, values=values)


def submit(tx: Transaction, directory: Directory, batch: Batch, *, is_history: bool) -> int:
    """The way in for all but SQL. Returns how many samples did not have to go to `rejected`."""
    if not len(batch.times):
        return 0
    return submit_together(tx, directory, [batch], tx.now, is_history=is_history)[0]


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
    spans = tx.rows("read_arrival_spans", shards=list(shards))
    packed = tx.rows("list_packed", shards=list(shards), most=_MOST_PACKED_ROWS)
    if not spans and not packed:
        return np.empty(0, ARRIVAL), False
    # Each drain reads the whole of the SQL inbox, so a large backlog is taken in a few large parts.
    most = int(np.clip(sum(span.size for span in spans) // _PARTS_OF_A_BACKLOG, MOST_A_DRAIN, _MOST_OF_A_BACKLOG))
    # One cut for both inboxes and all shards, so that a correction never overtakes its original.
    cut = min([span.first for span in spans] + [row.arrival for row in packed[:1]]) + most
    past_limit = np.flatnonzero(np.cumsum([row.size for row in packed]) >= most)
    if len(past_limit):
        cut = min(cut, packed[past_limit[0]].arrival + 1)
    if is_cut_short := len(packed) == _MOST_PACKED_ROWS:
        cut = min(cut, packed[-1].arrival + 1)
    newest = max([span.last for span in spans] + [row.arrival for row in packed[-1:]])
    cut = min(cut, newest + 1)
    parts = [_unpack(*row) for row in tx.rows("drain_packed", shards=list(shards), cut=cut)] if packed else []
    parts.append(_drain_rows(tx, [span.shard for span in spans if span.first < cut], cut, directory))
    return np.concatenate(parts), cut <= newest or is_cut_short


def _drain_rows(tx: Transaction, shards: list[int], cut: int, directory: Directory) -> Records:
    limits = {"cut": cut, "max_key_bytes": MAX_KEY_BYTES, "most_a_row": MOST_A_DRAIN}
    drained = [part for shard in shards for part in tx.run("drain_partition", shard, **limits)]
    keys = [key for part in drained for key in part.keys.split(b"\0")]
    rows = binary.decode_records(b"".join(part.records for part in drained), _DRAINED, ["time", "received_at"])
    order = np.argsort(rows["arrival"], kind="stable")  # New series get their ids in this order.
    rows = rows.take(order)
    batch = Batch(keys, order, rows["time"], rows["value"])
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
