"""Checkpoints of models, and the profiles that SQL can read."""

import json
import zlib
from collections.abc import Iterable, Sequence

import numpy as np
from numpy.typing import NDArray

from offbeat.detect.learn import Fit
from offbeat.detect.model import MODEL
from offbeat.store import binary
from offbeat.store.binary import Records
from offbeat.store.database import Transaction
from offbeat.units import FAR_FUTURE

_BLOB = np.dtype((np.void, MODEL.itemsize))  # numpy copies a record field by field, and these in one go.


def save_checkpoints(tx: Transaction, series_ids: Sequence[int], bases: Sequence[int], models: Records) -> None:
    """Each model must be past every checkpoint that its series has. Older ones thin out with their age."""
    if not len(series_ids):
        return
    blobs = np.ascontiguousarray(models).view(_BLOB)
    columns = {
        "series_id": np.array(series_ids, np.int64),
        "through": binary.as_times(models["last_time"]),
        "count": models["count"],
        "basis": np.array(bases, np.int64),
        "checksum": np.array([zlib.crc32(blob) for blob in blobs], np.int64),
        "model": blobs,
    }
    tx.copy("checkpoints", binary.encode_columns(columns))
    tx.run("thin_checkpoints", ids=list(series_ids))


def read_checkpoints(
    tx: Transaction, series_ids: Sequence[int], basis: int, before: int = FAR_FUTURE
) -> tuple[NDArray[np.int64], Records]:
    """The series whose newest checkpoint on that basis is sound, and those models."""
    rows = tx.rows("read_checkpoints", ids=np.array(series_ids, np.int64), basis=basis, before=before)
    sound = [row for row in rows if len(row.model) == MODEL.itemsize and zlib.crc32(row.model) == row.checksum]
    return np.array([row.series_id for row in sound], np.int64), np.frombuffer(b"".join(r.model for r in sound), MODEL)


def save_profiles(tx: Transaction, fits: Iterable[tuple[int, Fit]]) -> None:
    """Each with its series' id. A series' last one counts, and a failed fit leaves the profile before it."""
    if good := {series_id: fit for series_id, fit in fits if not fit.error}:
        descriptions = [json.dumps(fit.description) for fit in good.values()]
        tx.run(
            "save_profiles", ids=list(good), through=[fit.through for fit in good.values()], descriptions=descriptions
        )
