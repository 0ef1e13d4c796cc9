"""Turns events, such as transactions, into one sample a step. Memory follows the buckets and not the rows."""

from collections.abc import Iterable, Iterator

import numpy as np
import polars as pl

from offbeat.errors import OffbeatError
from offbeat.ingest.files.cells import quoted
from offbeat.ingest.files.records import FileOptions, Piece, SeriesKey, Tally, gathered, joined_columns
from offbeat.ingest.grid import Grid, usual_gaps
from offbeat.settings.shaping import AGGREGATES
from offbeat.units import parse_step

_MOST_BUCKETS = 20_000_000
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
        try:
            self._grid = Grid(parse_step(options.step), options.timezone)
        except ValueError as error:
            raise OffbeatError(f"--step {quoted(options.step)}: {error}") from error

    def fill(self, pieces: Iterable[Piece], tally: Tally) -> Iterator[Piece]:
        numbers: dict[SeriesKey, int] = {}
        parts: list[pl.DataFrame] = []
        marked = False
        for batch in gathered(pieces):
            marked = batch[0].marks is not None
            series = [numbers.setdefault(piece.series_key, len(numbers)) for piece in batch]
            parts.append(_merged([self._partial(batch, series, tally)]))
            if sum(part.height for part in parts[1:]) > parts[0].height:  # So each bucket is merged only a few times.
                parts = [_merged(parts)]
        if not parts or (total := _merged(parts).sort("series", "time")).is_empty():
            return
        if usual_gaps(self._aggregate) == "zero":
            total = self._with_zeros(total, tally)
        values = (total["sum"] / total["count"] if self._aggregate == "mean" else total[self._aggregate]).to_numpy()
        times, marks = total["time"].to_numpy(), total["mark"].to_numpy()
        edges = np.searchsorted(total["series"].to_numpy(), np.arange(len(numbers) + 1))
        for (metric, labels), start, stop in zip(numbers, edges[:-1], edges[1:], strict=True):
            if start < stop:
                own = slice(start, stop)
                yield Piece(metric, dict(sorted(labels)), times[own], values[own], marks[own] if marked else None)

    def _partial(self, batch: list[Piece], series: list[int], tally: Tally) -> pl.DataFrame:
        """Each row as a bucket of its own."""
        times, values, marks = joined_columns(batch)
        rows = pl.DataFrame(
            {
                "series": np.repeat(series, [len(piece.times) for piece in batch]),
                "time": self._grid.starts(times),
                "latest": times,
                "mark": np.zeros(len(times), np.uint8) if marks is None else marks,
                "count": np.ones(len(times)),
                **dict.fromkeys(("sum", "min", "max", "last"), values),
            }
        )
        finite = rows.filter(pl.col("sum").is_finite())
        tally.count(Tally.NOT_FINITE, rows.height - finite.height)
        return finite

    def _with_zeros(self, total: pl.DataFrame, tally: Tally) -> pl.DataFrame:
        """Each series has every bucket from its own first to the file's last."""
        firsts = total.unique("series", keep="first", maintain_order=True)
        starts, end = firsts["time"].to_numpy(), total["time"].to_numpy().max()
        if ((end - starts) // self._grid.step.micros).sum() > _MOST_BUCKETS:
            raise OffbeatError(f"this --step would make over {_MOST_BUCKETS:,} buckets: choose a longer one")
        grid = np.union1d(self._grid.edges(starts.min(), end), total["time"].unique().to_numpy())
        times = [grid[first:] for first in np.searchsorted(grid, starts)]
        series = np.repeat(firsts["series"].to_numpy(), [len(own) for own in times])
        every = pl.DataFrame({"series": series, "time": np.concatenate(times)})
        tally.count("Counted {n} step{s} without rows as 0", every.height - total.height)
        return every.join(total, on=("series", "time"), how="left", maintain_order="left").fill_null(0)


def _merged(parts: list[pl.DataFrame]) -> pl.DataFrame:
    return pl.concat(parts).group_by("series", "time").agg(*_MERGES)
