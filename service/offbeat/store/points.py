"""Reading and rewriting a series' points, wherever they lie: recent days in packs, older ones in chunks."""

from collections.abc import Sequence

import numpy as np

from offbeat.detect.summary import SLOT, summarise
from offbeat.runs import runs
from offbeat.store import binary
from offbeat.store.binary import Records
from offbeat.store.chunks import encode_chunk
from offbeat.store.database import Transaction
from offbeat.store.packs import take_points, write_series_packs
from offbeat.store.records import POINT, SAMPLE, columns_of, in_order
from offbeat.units import DAY


def read_samples(tx: Transaction, series_ids: Sequence[int], since: Sequence[int], until: Sequence[int]) -> Records:
    """The samples in some ranges, both ends included, by series and time."""
    row = tx.row("read_samples", series_ids=list(series_ids), since=list(since), until=list(until))
    return in_order(binary.decode_records(row.records, SAMPLE, ["time"]))


def read_points(tx: Transaction, series_id: int, since: int, until: int) -> Records:
    row = tx.row("read_points", series_id=series_id, since=since, until=until)
    return in_order(binary.decode_records(row.records, POINT, ["time"]))


def append_events(tx: Transaction, samples: Records) -> None:
    columns = {"series_id": samples["series_id"], "time": binary.as_times(samples["time"]), "value": samples["value"]}
    tx.copy("events", binary.encode_columns(columns))


def replace_points(tx: Transaction, series_id: int, since: int, end: int, points: Records, packs_since: int) -> None:
    """Overwrite a series from `since` to before `end`. Days before `packs_since` become chunks, and must be whole."""
    take_points(tx, [series_id], [since], [end - 1])
    tx.run("delete_chunks", series_id=series_id, since=since, until=end - 1)
    split = np.searchsorted(points["time"], packs_since)
    _write_chunks(tx, points[:split])
    write_series_packs(tx, points[split:])


def compact_days(tx: Transaction, series_ids: list[int], days: list[int]) -> None:
    """Turn one day of each series from packs into a chunk."""
    _write_chunks(tx, take_points(tx, series_ids, days, [day + DAY - 1 for day in days]))


def _write_chunks(tx: Transaction, points: Records) -> None:
    days = [points[day] for day in runs(points["series_id"], points["time"] // DAY)]
    tx.copy("chunks", b"".join(map(encode_chunk, days)))
    tx.copy("day_summaries", b"".join(map(_encode_summary, days)))


def _encode_summary(day: Records) -> bytes:
    times, values = columns_of(day)
    slots = summarise(times, values)
    return binary.encode_row(binary.int8(day["series_id"][0]), binary.timestamp(times[0] // DAY * DAY), slots.tobytes())


def read_slots(tx: Transaction, series_id: int, since: int, through: int) -> Records:
    """The summary of the samples from the start of a day, `since`, up to and including `through`."""
    stored = tx.row("read_day_summaries", series_id=series_id, since=since, through=through)
    rest = read_samples(tx, [series_id], [stored.uncovered_since], [through])
    return np.concatenate([np.frombuffer(stored.slots or b"", SLOT), summarise(*columns_of(rest))])
