"""Checkpoints of models, and the profiles that SQL can read."""

import json
import zlib
from collections.abc import Iterator, Mapping, Sequence

import numpy as np

from offbeat.detect.model import MODEL
from offbeat.store import binary
from offbeat.store.binary import Records
from offbeat.store.database import Transaction
from offbeat.units import FAR_FUTURE


def save_checkpoints(tx: Transaction, series_ids: Sequence[int], bases: Sequence[int], models: Records) -> None:
    """Each model must be past every checkpoint that its series has. Older ones thin out with their age."""
    if not len(series_ids):
        return
    rows = []
    for series_id, basis, model in zip(series_ids, bases, models, strict=True):
        blob = model.tobytes()
        numbers = map(binary.int8, (model["count"], basis, zlib.crc32(blob)))
        rows.append(binary.encode_row(binary.int8(series_id), binary.timestamp(model["last_time"]), *numbers, blob))
    tx.copy("checkpoints", b"".join(rows))
    tx.run("thin_checkpoints", ids=list(series_ids))


def read_checkpoints(
    tx: Transaction, series_ids: Sequence[int], bases: Sequence[int], before: int = FAR_FUTURE
) -> Iterator[tuple[int, np.void]]:
    """The newest checkpoint of each series that has one, unless it is damaged or was made on another basis."""
    for row in tx.run("read_checkpoints", ids=list(series_ids), bases=list(bases), before=before):
        if len(row.model) == MODEL.itemsize and zlib.crc32(row.model) == row.checksum:
            yield row.series_id, np.frombuffer(row.model, MODEL)[0]


def save_profile(tx: Transaction, series_id: int, through: int, description: Mapping[str, object]) -> None:
    tx.run("save_profile", series_id=series_id, through=through, description=json.dumps(description))
