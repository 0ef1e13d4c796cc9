"""The two inboxes, and `rejected`: samples that have been accepted and not yet looked at."""

from collections.abc import Collection

import numpy as np
from numpy.typing import NDArray

from offbeat.ingest.batch import MAX_KEY_BYTES, Batch
from offbeat.runs import runs
from offbeat.settings import Settings
from offbeat.store import binary
from offbeat.store.binary import Records
from offbeat.store.database import Transaction
from offbeat.store.points import SAMPLE
from offbeat.store.series import find_or_create_series
from offbeat.units import MINUTE, SECOND

ARRIVAL = np.dtype([*SAMPLE.descr, ("arrival", "<i8"), ("received_at", "<i8"), ("is_history", "?")])

# Bounds a tick's memory, and keeps the longest keys of one partition under Postgres' 1 GB a value.
MOST_A_DRAIN = 200_000

_MOST_AHEAD = 10 * MINUTE
_YEAR_1 = -62_135_596_800 * SECOND
_DRAINED = np.dtype([("time", "i8"), ("value", "f8"), ("arrival", "i8"), ("received_at", "i8")])


class Directory:
    """Series ids by key. Forget it after a rollback, which takes back the ids that the transaction created."""

    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self._ids: dict[bytes, int] = {}

    def admit(self, tx: Transaction, batch: Batch, received_at: NDArray[np.int64]) -> tuple[NDArray[np.bool_], Records]:
        """Which samples can be used, and those with their series ids. The others go to `rejected`."""
        usable = _reject_unusable(tx, batch, received_at)
        key_index = batch.key_index[usable]
        ids = self._look_up(batch.keys)[key_index]
        if len(unknown := np.flatnonzero(ids == 0)):
            first_arrivals: dict[bytes, int] = {}
            places, first = np.unique(key_index[unknown], return_index=True)
            for place, at in zip(places.tolist(), received_at[usable][unknown][first].tolist(), strict=True):
                first_arrivals.setdefault(batch.keys[place], at)
            self._ids |= find_or_create_series(tx, first_arrivals.keys(), list(first_arrivals.values()))
            ids = self._look_up(batch.keys)[key_index]
        samples = np.empty(len(ids), SAMPLE)
        samples["series_id"], samples["time"], samples["value"] = ids, batch.times[usable], batch.values[usable]
        return usable, samples

    def _look_up(self, keys: list[bytes]) -> NDArray[np.int64]:
        known = self._ids.get
        return np.array([known(key, 0) for key in keys], np.int64)


def _reject_unusable(tx: Transaction, batch: Batch, received_at: NDArray[np.int64]) -> NDArray[np.bool_]:
    faults = {
        "value is not finite": ~np.isfinite(batch.values),
        "time is over 10 minutes in the future": batch.times - _MOST_AHEAD > received_at,
        "time is before year 1": batch.times < _YEAR_1,
    }
    usable = np.ones(len(batch.times), bool)
    for reason, faulty in faults.items():
        if len(places := np.flatnonzero(faulty & usable)):
            keys = [batch.keys[index].decode() for index in batch.key_index[places]]
            times, values = batch.times[places].tolist(), batch.values[places].tolist()
            tx.run("reject_by_key", keys=keys, times=times, values=values, reason=reason)
            usable[places] = False
    return usable


def reject_replaced(tx: Transaction, samples: Records) -> None:
    if len(samples):
        ids, times, values = (samples[name].tolist() for name in ("series_id", "time", "value"))
        tx.run("reject_replaced", ids=ids, times=times, values=values)


def submit(tx: Transaction, directory: Directory, batch: Batch, *, is_history: bool) -> int:
    """The way in for all but SQL. Returns how many samples were accepted; the rest are in `rejected`."""
    if not len(batch.times):
        return 0
    now = tx.row("read_clock").now
    _, samples = directory.admit(tx, batch, np.full(len(batch.times), now))
    enqueue(tx, samples, now, is_history=is_history)
    return len(samples)


def retract(tx: Transaction, series_id: int, times: NDArray[np.int64]) -> None:
    """Take stored samples back. In the packed inbox a NaN means that, and the old value goes to `rejected`."""
    if len(times):
        tombstones = np.empty(len(times), SAMPLE)
        tombstones["series_id"], tombstones["time"], tombstones["value"] = series_id, times, np.nan
        enqueue(tx, tombstones, tx.row("read_clock").now, is_history=True)


def enqueue(tx: Transaction, samples: Records, received_at: int, *, is_history: bool) -> None:
    """Queue SAMPLE records in the packed inbox. History is scored like the rest, but notifies nobody."""
    ids, places = np.unique(samples["series_id"], return_inverse=True)
    shards = np.array([row.shard for row in tx.rows("read_shards_of", ids=ids.tolist())], int)[places]
    order = np.argsort(shards, kind="stable")
    shards, samples = shards[order], samples[order]
    for run in runs(shards, np.arange(len(shards)) // MOST_A_DRAIN):
        row = {"count": run.stop - run.start, "samples": samples[run].tobytes(), "received_at": received_at}
        tx.run("enqueue", target=int(shards[run.start]), is_history=is_history, **row)


def drain(tx: Transaction, shards: Collection[int], directory: Directory) -> tuple[Records, bool]:
    """Take the oldest arrivals of some shards out of both inboxes, as ARRIVAL records, and say if more are left."""
    spans = {row.shard: (row.first, row.last) for row in tx.rows("read_arrival_spans", shards=list(shards))}
    packed = tx.rows("list_packed", shards=list(shards))
    if not spans and not packed:
        return np.empty(0, ARRIVAL), False
    # One cut for both inboxes and all shards, so that a correction never overtakes its original.
    cut = min([first for first, _ in spans.values()] + [row.arrival for row in packed[:1]]) + MOST_A_DRAIN
    past_limit = np.flatnonzero(np.cumsum([row.size for row in packed]) >= MOST_A_DRAIN)
    if len(past_limit):
        cut = min(cut, packed[past_limit[0]].arrival + 1)
    newest = max([last for _, last in spans.values()] + [row.arrival for row in packed[-1:]])
    cut = min(cut, newest + 1)
    parts = [_unpack(*row) for row in tx.rows("drain_packed", shards=list(shards), cut=cut)] if packed else []
    parts.append(_drain_rows(tx, [shard for shard, (first, _) in spans.items() if first < cut], cut, directory))
    return np.concatenate(parts), cut <= newest


def _drain_rows(tx: Transaction, shards: list[int], cut: int, directory: Directory) -> Records:
    drained = [tx.row("drain_partition", shard=shard, cut=cut, max_key_bytes=MAX_KEY_BYTES) for shard in shards]
    keys = [key for part in drained if part.keys for key in part.keys.split(b"\0")]
    rows = binary.decode_records(b"".join(part.records or b"" for part in drained), _DRAINED, ["time", "received_at"])
    batch = Batch(keys, np.arange(len(keys)), rows["time"], rows["value"])
    usable, samples = directory.admit(tx, batch, rows["received_at"])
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
