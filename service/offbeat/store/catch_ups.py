"""The series that are behind, and the samples that wait for them."""

from collections.abc import Collection

import numpy as np
from numpy.typing import NDArray

from offbeat.runs import runs
from offbeat.store import binary
from offbeat.store.binary import Records
from offbeat.store.database import Transaction
from offbeat.store.inbox import ARRIVAL
from offbeat.units import DAY


def request_catch_up(tx: Transaction, series_ids: Collection[int], first_arrival: int) -> None:
    tx.run("request_catch_up", ids=list(series_ids), first_arrival=first_arrival)


def hold_back(tx: Transaction, arrivals: Records) -> None:
    """Keep ARRIVAL records, sorted by series and time, for catch-up."""
    rows = []
    for run in runs(arrivals["series_id"], arrivals["time"] // DAY):
        first = arrivals[run.start]
        where = binary.int8(first["series_id"]), binary.timestamp(first["time"])
        rows.append(binary.encode_row(*where, binary.int4(run.stop - run.start), arrivals[run].tobytes()))
    tx.copy("waiting", b"".join(rows))


def release_finished(tx: Transaction, shards: Collection[int]) -> Records:
    """End the catch-ups that are done, and take back what came for their series in the meantime."""
    return joined_arrivals(tx.rows("release_finished", shards=list(shards)))


def read_behind(tx: Transaction, shards: Collection[int]) -> NDArray[np.int64]:
    return np.frombuffer(tx.row("read_behind", shards=list(shards)).ids or b"", ">i8").astype(np.int64)


def take_waiting(tx: Transaction, series_id: int, before: int) -> Records:
    return joined_arrivals(tx.rows("take_waiting", series_id=series_id, before=before))


def joined_arrivals(rows: list[tuple[bytes]]) -> Records:
    return np.frombuffer(b"".join(samples for (samples,) in rows), ARRIVAL)
