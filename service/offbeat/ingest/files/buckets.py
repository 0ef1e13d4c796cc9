"""Turns events, such as transactions, into one sample a step. Memory follows the buckets and not the rows."""

import re
from collections.abc import Iterable, Iterator

import numpy as np
import polars as pl
from numpy.typing import NDArray

from offbeat.errors import OffbeatError
from offbeat.ingest.files.cells import quoted
from offbeat.ingest.files.records import AGGREGATES, FileOptions, Piece, SeriesKey, Tally
from offbeat.units import DAY, SECOND, WEEK, parse_duration

_MOST_BUCKETS = 20_000_000
_PARTS_BEFORE_MERGING = 8
# Each of these merges partial results just as it merges rows.
_MERGES = (
    pl.col("sum", "count").sum(),
    pl.col("min").min(),
    pl.col("max", "mark", "latest").max(),
    pl.col("last").sort_by("latest", maintain_order=True).last(),
)


class Buckets:
    def __init__(self, options: FileOptions) -> None:
        if not options.step:
            raise OffbeatError("--aggregate needs a --step, such as 1h or 1d")
        if options.aggregate not in AGGREGATES:
            raise OffbeatError(f"--step needs an --aggregate: {', '.join(AGGREGATES)}")
        self._aggregate = options.aggregate
        self._timezone = options.timezone
        self._every, self._about_micros = _parse_step(options.step)

    def fill(self, pieces: Iterable[Piece], tally: Tally) -> Iterator[Piece]:
        parts: dict[SeriesKey, list[pl.DataFrame]] = {}
        marked = False
        for piece in pieces:
            marked = piece.marks is not None
            kept = parts.setdefault(piece.series_key, [])
            kept.append(_merged([self._partial(piece, tally)]))
            if len(kept) > _PARTS_BEFORE_MERGING:
                kept[:] = [_merged(kept)]
        totals = {key: total for key, kept in parts.items() if (total := _merged(kept).sort("time")).height}
        end = max((total["time"][-1] for total in totals.values()), default=0)
        for (metric, labels), total in totals.items():
            if self._aggregate in ("sum", "count"):  # No sale is a sum of 0, but no reading is not a mean of 0.
                total = self._with_zeros(total, end, tally)
            values = total["sum"] / total["count"] if self._aggregate == "mean" else total[self._aggregate]
            marks = total["mark"].to_numpy() if marked else None
            yield Piece(metric, dict(sorted(labels)), total["time"].to_numpy(), values.to_numpy(), marks)

    def _starts(self, times: NDArray[np.int64]) -> pl.Series:
        moments = pl.Series("time", times).cast(pl.Datetime("us", "UTC")).dt.convert_time_zone(self._timezone)
        return moments.dt.truncate(self._every).dt.epoch("us")

    def _partial(self, piece: Piece, tally: Tally) -> pl.DataFrame:
        marks = np.zeros(len(piece.times), np.uint8) if piece.marks is None else piece.marks
        columns = {"time": self._starts(piece.times), "latest": piece.times, "mark": marks}
        rows = pl.DataFrame(columns | dict.fromkeys(("sum", "min", "max", "last"), piece.values))
        finite = rows.filter(pl.col("sum").is_finite()).with_columns(count=pl.lit(1.0))
        tally.count(Tally.NOT_FINITE, rows.height - finite.height)
        return finite

    def _with_zeros(self, total: pl.DataFrame, end: int, tally: Tally) -> pl.DataFrame:
        start = total["time"][0]
        if (end - start) // self._about_micros > _MOST_BUCKETS:
            raise OffbeatError(f"this --step would make over {_MOST_BUCKETS:,} buckets: choose a longer one")
        # Half steps land in every bucket, however a change of clocks or a short month has cut it.
        probes = np.append(np.arange(start, end, self._about_micros // 2), end)
        every = self._starts(probes).unique().sort().to_frame()
        tally.count("Counted {n} step{s} without rows as 0", every.height - total.height)
        return every.join(total, on="time", how="left", maintain_order="left").fill_null(0)


def _merged(parts: list[pl.DataFrame]) -> pl.DataFrame:
    return pl.concat(parts).group_by("time").agg(*_MERGES)


def _parse_step(written: str) -> tuple[str, int]:
    """The step for Polars, in which days and longer follow the calendar, and its rough length.

    >>> [_parse_step(written)[0] for written in ("90s", "24h", "1w", "3mo")]
    ['90000000us', '1d', '1w', '3mo']
    """
    if months := re.fullmatch(r"([1-9]\d{0,2})mo", written):
        return written, int(months[1]) * 30 * DAY
    try:
        micros = parse_duration(written)
    except ValueError:
        micros = 0
    if micros < SECOND // 1000:
        raise OffbeatError(f"--step {quoted(written)}: expected a duration such as 15m, 1h, 1d, 1w or 1mo")
    size, unit = next((size, unit) for size, unit in ((WEEK, "w"), (DAY, "d"), (1, "us")) if micros % size == 0)
    return f"{micros // size}{unit}", micros
