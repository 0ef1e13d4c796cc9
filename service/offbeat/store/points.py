"""Samples and their results: recent ones as rows, older days as chunks, each with its day summary."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from offbeat.detect.summary import SLOT, summarise
from offbeat.runs import runs
from offbeat.store import binary
from offbeat.store.binary import Records
from offbeat.store.chunks import RESULT_COLUMNS, encode_chunk
from offbeat.store.database import Transaction
from offbeat.units import DAY

SAMPLE = np.dtype([("series_id", "<i8"), ("time", "<i8"), ("value", "<f8")])
POINT = np.dtype([*SAMPLE.descr, *((name, "<f8") for name in RESULT_COLUMNS), ("reason", "<i2")])


def with_results(samples: Records, results: Records) -> Records:
    points = np.empty(len(samples), POINT)
    for name in POINT.names or ():
        points[name] = (samples if name in (SAMPLE.names or ()) else results)[name]
    return points


def read_samples(
    tx: Transaction, series_ids: Sequence[int], since: Sequence[int], until: Sequence[int], most: int | None = None
) -> Records:
    """The samples in some ranges, both ends included, by series and time. Of a longer range, any `most` come."""
    row = tx.row("read_samples", series_ids=list(series_ids), since=list(since), until=list(until), most=most)
    samples = binary.decode_records(row.records, SAMPLE, ["time"])
    return samples[np.lexsort((samples["time"], samples["series_id"]))]


def read_points(tx: Transaction, series_id: int, since: int, until: int) -> Records:
    row = tx.row("read_points", series_id=series_id, since=since, until=until)
    points = binary.decode_records(row.records, POINT, ["time"])
    return points[np.argsort(points["time"], kind="stable")]


def append_rows(tx: Transaction, points: Records) -> None:
    _append(tx, "recent_points", POINT, points)


def append_events(tx: Transaction, samples: Records) -> None:
    _append(tx, "events", SAMPLE, samples)


def _append(tx: Transaction, table: str, layout: np.dtype[np.void], records: Records) -> None:
    columns = {name: records[name] for name in layout.names or ()}
    columns["time"] = records["time"] - binary.POSTGRES_EPOCH
    tx.copy(table, binary.encode_columns(columns))


def replace_points(tx: Transaction, series_id: int, since: int, end: int, points: Records, rows_since: int) -> None:
    """Overwrite a series from `since` to before `end`. Days before `rows_since` become chunks, and must be whole."""
    tx.run("delete_points", series_id=series_id, since=since, until=end - 1)
    times = points["time"]
    split = np.searchsorted(times, rows_since)
    days = [points[day] for day in runs(times[:split] // DAY)]
    tx.copy("chunks", b"".join(map(encode_chunk, days)))
    tx.copy("day_summaries", b"".join(map(_encode_summary, days)))
    append_rows(tx, points[split:])


def _encode_summary(day: Records) -> bytes:
    times, values = columns_of(day)
    slots = summarise(times, values)
    return binary.encode_row(binary.int8(day["series_id"][0]), binary.timestamp(times[0] // DAY * DAY), slots.tobytes())


def columns_of(samples: Records) -> tuple[NDArray[np.int64], NDArray[np.float64]]:
    """Times and values as the compiled code takes them. Any other layout would compile it again."""
    return np.array(samples["time"]), np.array(samples["value"])


def read_slots(tx: Transaction, series_id: int, since: int, through: int) -> Records:
    """The summary of the samples from the start of a day, `since`, up to and including `through`."""
    stored = tx.row("read_day_summaries", series_id=series_id, since=since, through=through)
    rest = read_samples(tx, [series_id], [stored.uncovered_since], [through])
    return np.concatenate([np.frombuffer(stored.slots or b"", SLOT), summarise(*columns_of(rest))])
