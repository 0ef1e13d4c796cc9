"""Buckets of time in a zone, and what stands in a bucket that has no rows."""

import numpy as np
import polars as pl
from numpy.typing import NDArray

from offbeat.units import HOUR, parse_step

Times = NDArray[np.int64]
Values = NDArray[np.float64]


class Grid:
    """Days and longer follow the calendar, so a day may have 23 hours."""

    def __init__(self, step: str, timezone: str) -> None:
        self.step = parse_step(step)
        self._timezone = timezone

    def starts(self, times: Times) -> Times:
        """Where the bucket of each time starts."""
        moments = pl.Series(times).cast(pl.Datetime("us", "UTC")).dt.convert_time_zone(self._timezone)
        return moments.dt.truncate(self.step.every).dt.epoch("us").to_numpy()

    def start(self, time: int) -> int:
        return int(self.starts(np.array([time]))[0])

    def edges(self, since: int, until: int) -> Times:
        """The starts of all buckets, from that of `since` to that of `until`."""
        # Half steps land in every bucket, however a short month has cut it. A change of clocks can cut one to an hour.
        return np.unique(self.starts(np.append(np.arange(since, until, min(self.step.micros // 2, HOUR)), until)))

    def end(self, start: int) -> int:
        return int(self.edges(start, start + 2 * self.step.micros + HOUR)[1])


def aggregate_buckets(edges: Times, times: Times, values: Values, aggregate: str, gaps: str) -> Values:
    """One value for each bucket between the edges, or NaN. Times rise; under "hold", those before the edges count too.

    >>> minutes = np.array([0, 45]), np.array([10.0, 30.0])
    >>> [aggregate_buckets(np.array([0, 60, 120]), *minutes, "mean", gaps).tolist() for gaps in ("missing", "hold")]
    [[20.0, nan], [15.0, 30.0]]
    """
    if gaps == "hold" and aggregate not in ("sum", "count"):
        # The value that is being held counts as a reading at the start of each bucket.
        latest = np.searchsorted(times, edges[:-1], side="right") - 1
        places = latest[latest >= 0]
        times, values = (
            np.insert(times, places + 1, edges[:-1][latest >= 0]),
            np.insert(values, places + 1, values[places]),
        )
    bucket = np.searchsorted(edges, times, side="right") - 1
    inside = (bucket >= 0) & (bucket < len(edges) - 1)
    rows = pl.DataFrame({"bucket": bucket[inside], "value": values[inside], "time": times[inside]})
    value = pl.col("value")
    how = value.len() if aggregate == "count" else getattr(value, aggregate)()
    if gaps == "hold" and aggregate == "mean":
        rows = rows.with_columns(held=np.diff(times[inside], append=edges[-1]))
        how = (value * pl.col("held")).sum() / pl.col("held").sum()
    totals = rows.group_by("bucket").agg(how)
    result = np.full(len(edges) - 1, 0.0 if gaps == "zero" else np.nan)
    result[totals["bucket"].to_numpy()] = totals["value"].to_numpy()
    return result


def usual_gaps(aggregate: str | None) -> str:
    """No sale is a sum of 0, but no reading is not a mean of 0."""
    return "zero" if aggregate in ("sum", "count") else "missing"
