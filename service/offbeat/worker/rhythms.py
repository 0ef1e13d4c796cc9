"""The arrival rhythms of a worker's series. Unlike models they are loaded at once: a silent series asks for nothing."""

import numpy as np
from numpy.typing import NDArray

from offbeat.detect.arrival_rhythm import RHYTHM, longest_waits, note_arrivals
from offbeat.store.binary import Records
from offbeat.store.database import Transaction
from offbeat.store.leases import Leases
from offbeat.units import FAR_FUTURE, MINUTE

# A write for every sample would cost as much as the tick. After a crash, the last stored sample makes up for it.
_SAVE_EVERY = 30 * MINUTE
_MOST_A_SAVE = 5000  # The tick waits meanwhile.

_WATCH = np.dtype(
    [
        ("wait", "i8"),
        ("saved_arrival", "i8"),
        ("look_again_at", "i8"),  # Spares a second look at a series that was found not to be overdue.
        ("has_news", "?"),
    ]
)


class Rhythms:
    """Arrays by series id, under the fleet's lock."""

    def __init__(self) -> None:
        self.records = np.zeros(0, RHYTHM)
        self.watch = np.zeros(0, _WATCH)
        self._loaded: Leases = {}

    def follow(self, tx: Transaction, leases: Leases) -> None:
        if leases == self._loaded:
            return
        if lost := [shard for shard, epoch in self._loaded.items() if leases.get(shard) != epoch]:
            ids = np.array([row.id for row in tx.rows("list_ids_on_shards", shards=lost)], np.int64)
            ids = ids[ids < len(self.records)]
            self.records[ids], self.watch[ids] = np.zeros(1, RHYTHM), np.zeros(1, _WATCH)
        gained = [shard for shard, epoch in leases.items() if self._loaded.get(shard) != epoch]
        stored = tx.row("read_rhythms", shards=gained, size=RHYTHM.itemsize)
        ids = np.frombuffer(stored.ids or b"", ">i8").astype(np.int64)
        self._make_room(ids)
        self.records[ids] = np.frombuffer(stored.rhythms or b"", RHYTHM)
        self.watch["wait"][ids] = longest_waits(self.records[ids])
        self.watch["saved_arrival"][ids] = self.records["last_arrival"][ids]
        self.watch["has_news"][ids] = True  # Perhaps the last holder saw some, and died before it could act.
        self._loaded = leases

    def note(self, arrivals: Records) -> None:
        is_live = ~arrivals["is_history"]
        ids, times, received_at = (arrivals[name][is_live] for name in ("series_id", "time", "received_at"))
        self._make_room(ids)
        touched = note_arrivals(self.records, ids, times, received_at)
        waits = longest_waits(self.records.take(touched))
        is_newly_known = (waits < FAR_FUTURE) & (self.watch["wait"][touched] == FAR_FUTURE)
        self.watch["saved_arrival"][touched[is_newly_known]] = 0
        self.watch["wait"][touched], self.watch["look_again_at"][touched] = waits, 0
        self.watch["has_news"][touched] = True

    def without_rhythm(self, ids: NDArray[np.int64]) -> NDArray[np.int64]:
        self._make_room(ids)
        return ids.compress(longest_waits(self.records[ids]) == FAR_FUTURE)

    def adopt(self, ids: NDArray[np.int64], rhythms: NDArray[np.void]) -> None:
        """Rhythms that were learned elsewhere. A newer sample that has been noted here still counts."""
        self._make_room(ids)
        known = self.records[ids]
        has_newer = known["last_time"] > rhythms["last_time"]
        self.records[ids] = rhythms
        for name in ("last_time", "last_arrival"):
            self.records[name][ids[has_newer]] = known[name][has_newer]
        self.watch["wait"][ids] = longest_waits(rhythms)
        self.watch["saved_arrival"][ids] = self.watch["look_again_at"][ids] = 0

    def save(self, tx: Transaction, *, everything: bool = False) -> None:
        unsaved = self.records["last_arrival"] - self.watch["saved_arrival"]
        ids = np.flatnonzero(unsaved > 0) if everything else np.flatnonzero(unsaved > _SAVE_EVERY)[:_MOST_A_SAVE]
        if len(ids):
            tx.run("save_rhythms", ids=ids, rhythms=self.records[ids].tobytes(), size=RHYTHM.itemsize)
            self.watch["saved_arrival"][ids] = self.records["last_arrival"][ids]

    def _make_room(self, ids: NDArray[np.int64]) -> None:
        if len(ids) and ids.max() >= len(self.records):
            more = int(ids.max()) * 9 // 8 + 1 - len(self.records)
            self.records = np.concatenate([self.records, np.zeros(more, RHYTHM)])
            self.watch = np.concatenate([self.watch, np.zeros(more, _WATCH)])
