"""Where retention has cut a series, and the snapshot of its model there."""

import zlib
from typing import NamedTuple

import numpy as np

from offbeat.detect.model import MODEL
from offbeat.detect.summary import SLOT, SLOT_MICROS
from offbeat.store.binary import Records
from offbeat.store.catch_ups import take_waiting
from offbeat.store.database import Transaction
from offbeat.store.points import read_slots
from offbeat.store.summaries import decode_summaries
from offbeat.units import FAR_PAST


class Cut(NamedTuple):
    at: int = FAR_PAST  # For a series that has never been cut.
    model: Records = np.zeros(0, MODEL)  # An array of one, or of none if the snapshot is of no use.
    last_slot: Records = np.zeros(0, SLOT)

    def read_slots(self, tx: Transaction, series_id: int, since: int, through: int) -> Records:
        """Like the function of that name, but no day before the cut has samples to summarise."""
        if through >= self.at:
            return read_slots(tx, series_id, since, through)
        slots = decode_summaries(tx.row("read_summaries_between", series_id=series_id, since=since, end=self.at).days)
        if len(self.last_slot) and self.last_slot["time"][0] == through:
            return np.concatenate([slots[slots["time"] < through // SLOT_MICROS * SLOT_MICROS], self.last_slot])
        return slots.compress(slots["time"] <= through)


def read_cut(tx: Transaction, series_id: int, basis: int) -> Cut:
    if not (row := tx.row("read_cut", series_id=series_id)):
        return Cut()
    if row.basis != basis or len(row.model) != MODEL.itemsize or zlib.crc32(row.model + row.last_slot) != row.checksum:
        return Cut(row.at)
    return Cut(row.at, np.frombuffer(row.model, MODEL), np.frombuffer(row.last_slot, SLOT))


def save_cut(tx: Transaction, series_id: int, basis: int, cut: Cut, summary_days: int) -> None:
    model, last_slot = cut.model.tobytes(), cut.last_slot.tobytes()
    snapshot = {"model": model, "last_slot": last_slot, "checksum": zlib.crc32(model + last_slot)}
    facts = {"at": cut.at, "summary_days": summary_days, "count": int(cut.model["count"][0])}
    tx.run("save_cut", series_id=series_id, basis=basis, **facts, **snapshot)


def reject_expired(tx: Transaction, series_id: int, cut_at: int) -> None:
    """What waits from before the cut has nothing left to be scored with."""
    expired = take_waiting(tx, series_id, cut_at)
    if len(expired := expired[~np.isnan(expired["value"])]):
        tx.run("reject_expired", series_id=series_id, times=expired["time"].tolist(), values=expired["value"].tolist())
