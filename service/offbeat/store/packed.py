"""Writing to the packed inbox: one row for each shard, however many samples."""

import numpy as np
from numpy.typing import NDArray

from offbeat.runs import runs
from offbeat.store.binary import Records
from offbeat.store.database import Transaction
from offbeat.store.records import SAMPLE

# Bounds a tick's time, and keeps the longest keys of one partition under Postgres' 1 GB a value.
MOST_A_DRAIN = 200_000


def enqueue(
    tx: Transaction, samples: Records, received_at: int, *, is_history: bool, shards: NDArray[np.int16] | None = None
) -> None:
    """Queue SAMPLE records, given each one's shard if it is known. History is scored as usual, and notifies nobody."""
    if not len(samples):
        return
    if shards is None:
        ids, places = np.unique(samples["series_id"], return_inverse=True)
        shards = np.frombuffer(tx.row("read_shards_of", ids=ids.tolist()).shards, ">i2")[places]
    order = np.argsort(shards, kind="stable")
    shards, samples = shards[order], samples.take(order)
    parts = list(runs(shards, np.arange(len(shards)) // MOST_A_DRAIN))
    rows = {"shards": [int(shards[part.start]) for part in parts], "samples": [samples[p].tobytes() for p in parts]}
    tx.run("enqueue", received_at=received_at, is_history=is_history, sample_bytes=SAMPLE.itemsize, **rows)


def retract(tx: Transaction, series_id: int | NDArray[np.int64], times: NDArray[np.int64]) -> None:
    """Take stored samples back. In the packed inbox a NaN means that, and the old value goes to `rejected`."""
    if len(times):
        tombstones = np.empty(len(times), SAMPLE)
        tombstones["series_id"], tombstones["time"], tombstones["value"] = series_id, times, np.nan
        enqueue(tx, tombstones, tx.now, is_history=True)
