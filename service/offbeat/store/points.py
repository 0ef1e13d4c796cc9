"""Reading and rewriting a series' points, wherever they lie: recent days in packs, older ones in chunks."""

from collections.abc import Sequence

import numpy as np

from offbeat.detect.summary import join_slots, summarise
from offbeat.runs import runs
from offbeat.store import binary
from offbeat.store.binary import Records
from offbeat.store.chunks import encode_chunk
from offbeat.store.database import Transaction
from offbeat.store.packs import take_points, write_series_packs
from offbeat.store.records import POINT, SAMPLE, columns_of, in_order
from offbeat.store.summaries import decode_summaries, encode_summaries
from offbeat.units import DAY


def read_samples(tx: Transaction, series_ids: Sequence[int], since: Sequence[int], until: Sequence[int]) -> Records:
    """The samples in some ranges, both ends included, by series and time."""
    row = tx.row("read_samples", series_ids=list(series_ids), since=list(since), until=list(until))
    return in_order(binary.decode_records(row.records, SAMPLE, ["time"]))


def read_latest_samples(tx: Transaction, series_ids: list[int], most: int) -> Records:
    """Of each series, by series and time."""
    row = tx.row("read_latest_samples", ids=series_ids, most=most)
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
    summaries = (encode_summaries(day["series_id"][0], summarise(*columns_of(day))) for day in days)
    tx.copy("day_summaries", b"".join(summaries))


def read_slots(tx: Transaction, series_id: int, since: int, through: int) -> Records:
    """The summary of the samples from the start of a day, `since`, up to and including `through`."""
    return read_slots_of(tx, [series_id], [since], [through])[0]


def read_slots_of(tx: Transaction, series_ids: list[int], since: list[int], through: list[int]) -> list[Records]:
    """Of several series, each named once."""
    stored = tx.rows("read_day_summaries", series_ids=series_ids, since=since, through=through)
    rest = read_samples(tx, series_ids, [row.uncovered_since for row in stored], through)
    starts, stops = (np.searchsorted(rest["series_id"], series_ids, side) for side in ("left", "right"))
    return [
        join_slots(decode_summaries(row.days), summarise(*columns_of(rest[start:stop])))
        for row, start, stop in zip(stored, starts, stops, strict=True)
    ]
