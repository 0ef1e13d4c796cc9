"""The door that every sample passes: it finds or creates the series, and turns away what cannot be used."""

import logging
import time
from itertools import repeat
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from offbeat.ingest.batch import STALE_BITS, Batch
from offbeat.settings import Settings
from offbeat.store import binary
from offbeat.store.binary import Records
from offbeat.store.database import Transaction
from offbeat.store.records import SAMPLE
from offbeat.units import FAR_PAST, MINUTE, SECOND

TOO_FAR_AHEAD = "time is over 10 minutes in the future"

_MOST_AHEAD = 10 * MINUTE
_YEAR_1 = -62_135_596_800 * SECOND
_UNKNOWN, _DROPPED = 0, -1
_RECOUNT_SECONDS = 10
_SPARE_KEYS = 500_000
_FOUND = np.dtype([("place", "i8"), ("id", "i8"), ("shard", "i2"), ("is_counter", "?")])

log = logging.getLogger(__name__)


class Admitted(NamedTuple):
    usable: NDArray[np.bool_]  # For each sample of the batch.
    samples: Records
    rejected: int


class Directory:
    """Series ids by key. Forget it after a rollback, which takes back the ids that the transaction created."""

    _has_warned = False  # For the whole process.

    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self._begin_era(None)

    def _begin_era(self, era: str | None) -> None:
        self._era = era
        self._ids: dict[bytes, int] = {}
        self._counters: set[bytes] = set()
        self._shards = np.zeros(0, np.int16)  # By id.
        self._room, self._counted_at = 0, -np.inf
        self._last_deletion: int | None = None
        self._checked_in: Transaction | None = None

    def admit(self, tx: Transaction, batch: Batch, received_at: NDArray[np.int64]) -> Admitted:
        """Samples that can't be used go to `rejected`. Stale markers and dropped series' samples go nowhere."""
        self._forget_deleted(tx)
        if len(self._ids) > self._settings.max_series + _SPARE_KEYS:  # Retired and dropped series have no limit.
            self._ids, self._counters = {}, set()
        is_marker = batch.values.view(np.int64) == STALE_BITS
        faults = {
            "value is not finite": ~np.isfinite(batch.values) & ~is_marker,
            TOO_FAR_AHEAD: batch.times - _MOST_AHEAD > received_at,
            "time is before year 1": batch.times < _YEAR_1,
        }
        is_faulty = np.logical_or.reduce(list(faults.values()))
        ids = self._look_up(batch)
        if (ids == _UNKNOWN).any():
            self._learn(tx, batch, ids == _UNKNOWN, ~is_faulty & ~is_marker, received_at)
            ids = self._look_up(batch)
        faults[f"over the limit of {self._settings.max_series} active series"] = (ids == _UNKNOWN) & ~is_marker
        is_rejected = np.zeros(len(ids), bool)
        for reason, faulty in faults.items():
            if len(places := np.flatnonzero(faulty & ~is_rejected & (ids != _DROPPED))):
                keys = [batch.keys[index].decode() for index in batch.key_index[places]]
                times, values = batch.times[places].tolist(), batch.values[places].tolist()
                tx.run("reject_by_key", keys=keys, times=times, values=values, reason=reason)
                is_rejected[places] = True
        if (ends := is_marker & ~is_faulty & (ids > 0)).any():
            tx.run("mark_ended", ids=ids[ends].tolist(), times=batch.times[ends].tolist())
        self._mark_counters(tx, batch.counters - self._counters)
        usable = (ids > 0) & ~is_faulty & ~is_marker
        samples = np.empty(np.count_nonzero(usable), SAMPLE)
        samples["series_id"], samples["time"], samples["value"] = ids[usable], batch.times[usable], batch.values[usable]
        return Admitted(usable, samples, int(is_rejected.sum()))

    def introduce(self, tx: Transaction, batch: Batch) -> None:
        """Create the batch's series ahead of `admit`."""
        self._forget_deleted(tx)
        everything = np.ones(len(batch.times), bool)
        self._learn(tx, batch, everything, np.isfinite(batch.values), everything * tx.now)

    def shards_of(self, series_ids: NDArray[np.int64]) -> NDArray[np.int16]:
        return self._shards[series_ids]

    def _forget_deleted(self, tx: Transaction) -> None:
        """The name of a deleted series starts a new one."""
        if tx.era != self._era:
            self._begin_era(tx.era)
        if self._last_deletion is None:
            self._last_deletion = tx.row("read_last_deletion").id
        elif tx is not self._checked_in and (deletions := tx.rows("read_deletions", after=self._last_deletion)):
            self._last_deletion = deletions[-1].id
            gone = {series_id for deletion in deletions for series_id in deletion.series_ids}
            for key in [key for key, series_id in self._ids.items() if series_id in gone]:
                del self._ids[key]
                self._counters.discard(key)
        self._checked_in = tx

    def _look_up(self, batch: Batch) -> NDArray[np.int64]:
        ids = map(self._ids.get, batch.keys, repeat(_UNKNOWN))
        return np.fromiter(ids, np.int64, len(batch.keys))[batch.key_index]

    def _learn(
        self,
        tx: Transaction,
        batch: Batch,
        is_unknown: NDArray[np.bool_],
        is_sound: NDArray[np.bool_],
        received_at: NDArray[np.int64],
    ) -> None:
        keys = list(dict.fromkeys(batch.keys[index] for index in np.unique(batch.key_index[is_unknown]).tolist()))
        if self._settings.has_rule_with("shaping", "drop"):
            self._set_dropped_aside(tx, keys)
        self._find(tx, keys)
        first_arrivals: dict[bytes, int] = {}
        new = np.flatnonzero(is_sound & (self._look_up(batch) == _UNKNOWN))
        firsts = new[np.sort(np.unique(batch.key_index[new], return_index=True)[1])]
        for place, at in zip(batch.key_index[firsts].tolist(), received_at[firsts].tolist(), strict=True):
            first_arrivals.setdefault(batch.keys[place], at)
        if keys := list(first_arrivals)[: self._take_room(tx, len(first_arrivals))]:
            facts = {"created_at": [first_arrivals[k] for k in keys], "counters": [k in batch.counters for k in keys]}
            tx.run("create_series", keys=[key.decode() for key in keys], **facts)
            self._find(tx, keys)  # A statement of its own, so that it sees what a concurrent writer has just created.

    def _set_dropped_aside(self, tx: Transaction, keys: list[bytes]) -> None:
        for key, name in zip(keys, tx.rows("read_names", keys=[key.decode() for key in keys]), strict=True):
            if self._settings.policy_for(name.metric, name.labels).shaping.drop:
                self._ids[key] = _DROPPED

    def _find(self, tx: Transaction, keys: list[bytes]) -> None:
        keys = [key for key in keys if key not in self._ids]
        found = binary.decode_records(tx.row("find_series", keys=[key.decode() for key in keys]).records, _FOUND, [])
        if (last_id := found["id"].max(initial=-1)) >= len(self._shards):
            self._shards = np.pad(self._shards, (0, last_id + 1))
        self._shards[found["id"]] = found["shard"]
        self._ids.update(zip([keys[place] for place in found["place"].tolist()], found["id"].tolist(), strict=True))
        self._counters.update(keys[place] for place in found["place"][found["is_counter"]].tolist())

    def _take_room(self, tx: Transaction, wanted: int) -> int:
        """Counting is too dear for every batch of a label explosion, so writers side by side may overshoot a little."""
        if wanted and time.monotonic() - self._counted_at > _RECOUNT_SECONDS:
            self._room = max(self._settings.max_series - tx.row("count_active_series").series, 0)
            self._counted_at = time.monotonic()
        granted = min(wanted, self._room)
        self._room -= granted
        if granted < wanted and not Directory._has_warned:
            Directory._has_warned = True
            log.warning(
                "there are %d active series, the most that max_series allows: they go on, and samples of new ones"
                " go to offbeat.rejected. Drop or merge the series whose labels keep changing, or raise the limit",
                self._settings.max_series,
            )
        return granted

    def _mark_counters(self, tx: Transaction, keys: frozenset[bytes]) -> None:
        """For series that were stored before their type was known."""
        if known := [key for key in keys if self._ids.get(key, _UNKNOWN) > 0]:
            changed = [row.id for row in tx.rows("mark_counters", ids=[self._ids[key] for key in known])]
            tx.run("ask_for_replay", ids=changed, since=FAR_PAST)
            self._counters.update(known)
