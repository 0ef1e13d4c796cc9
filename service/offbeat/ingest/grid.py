"""Where buckets begin and end, for files, sources and pushed events alike."""

import numpy as np
import polars as pl
from numpy.typing import NDArray

from offbeat.units import HOUR, SECOND, Step, parse_step

Times = NDArray[np.int64]


class Grid:
    """Days and longer follow the calendar. Raw rows have no step, and are read in whole seconds."""

    def __init__(self, step: Step | None, zone: str) -> None:
        self.step = step or parse_step("1s")
        self.zone = zone
        # No bucket is longer than this, whatever the month or a change of clocks does to it.
        self._longest = 2 * self.step.micros + (HOUR if self.step.micros > SECOND else 0)

    def starts(self, times: Times) -> Times:
        moments = pl.Series(times).cast(pl.Datetime("us", "UTC")).dt.convert_time_zone(self.zone)
        return moments.dt.truncate(self.step.every).dt.epoch("us").to_numpy()

    def floor(self, time: int) -> int:
        return int(self.starts(np.array([time]))[0])

    def after(self, time: int) -> int:
        """The end of the bucket that holds `time`."""
        edges = self.edges(time, time + self._longest)
        return int(edges[edges > time][0])

    def edges(self, start: int, end: int) -> Times:
        """From the start of the bucket that holds `start` to that of the one that holds `end`.

        >>> from offbeat.units import DAY
        >>> short_day = 20_541 * DAY  # 29 March 2026
        >>> (np.diff(Grid(parse_step("1d"), "Europe/Berlin").edges(short_day, short_day + 2 * DAY)) // HOUR).tolist()
        [23, 24]
        """
        return np.unique(self.starts(np.append(np.arange(start, end, self.step.micros // 4), end)))


def usual_gaps(aggregate: str | None) -> str:
    """No sale is a sum of 0, but no reading is not a mean of 0."""
    return "zero" if aggregate in ("sum", "count") else "missing"
