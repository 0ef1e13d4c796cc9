"""From samples as they came to an even series: sorting, resampling and the filling of gaps."""

import re
from dataclasses import dataclass, replace
from typing import Literal

import numpy as np
import pandas as pd

from offbeat.analysis.arrays import Floats, Integers
from offbeat.analysis.averages import centred_trend
from offbeat.analysis.grid import Grid, calendar_grid, infer_grid, round_step
from offbeat.errors import OffbeatError
from offbeat.units import DAY, SECOND, parse_duration

Aggregate = Literal["mean", "sum", "last"]
Fill = Literal["interpolate", "forward"]

_MOST_SLOTS = 20_000_000
_LARGEST_VALUE = 1e150  # Its square still fits a float.


@dataclass(frozen=True)
class EvenSeries:
    grid: Grid
    values: Floats  # NaN in a slot that had no sample. The last is at the grid's anchor.
    left_out: int = 0  # Samples cut off from the rest by a gap longer than all the data.
    partial_steps: int = 0  # Left out at the ends of a resampled sum.

    @property
    def times(self) -> Integers:
        return self.grid.times(np.arange(1 - len(self.values), 1))


def usable_samples(times: Integers, values: Floats) -> tuple[Integers, Floats]:
    """Finite values in order of time; of two at one time, the later one given."""
    usable = np.abs(values) < _LARGEST_VALUE
    if not usable.any() and np.isfinite(values).any():
        raise OffbeatError(f"the values are beyond {_LARGEST_VALUE:g}: give them in a larger unit")
    order = np.argsort(times[usable], kind="stable")
    times, values = times[usable][order], values[usable][order]
    latest = np.diff(times, append=times[-1:] + 1) != 0
    return times[latest], values[latest]


def make_even(times: Integers, values: Floats, timezone: str = "UTC", dated: bool = True) -> EvenSeries:
    """Put one or more usable samples on the grid of their own pace."""
    if len(times) == 1:
        return EvenSeries(Grid(int(times[0]), SECOND, "fixed" if dated else "index"), values)
    grid = infer_grid(times, timezone, dated)
    span, gaps = int(times[-1] - times[0]), np.diff(times)
    if span > grid.step * max(20 * len(times), 1000):
        cut = int(gaps.argmax()) + 1
        if gaps[cut - 1] > span / 2:
            kept = slice(cut, None) if len(times) - cut > max(2, len(times) // 100) else slice(cut)
            even = make_even(times[kept], values[kept], timezone, dated)
            return replace(even, left_out=even.left_out + len(times) - len(times[kept]))
        grid = replace(grid, size=round_step(span / len(times), 0.35), unit="fixed" if dated else "index")
    slots = grid.slots(times)
    # In an hour that the clocks repeat, earlier samples can lie past the last one on the wall.
    past = slots <= 0
    return EvenSeries(grid, aggregate(slots[past] - slots.min(), values[past], "mean"))


def resample(series: EvenSeries, times: Integers, values: Floats, step: str, how: Aggregate, fill: Fill) -> EvenSeries:
    """
    Change the step to a duration, or to months such as "3mo". Buckets start on the calendar's own boundaries and are
    named by their start. When a sum is split into shorter steps, each gets an equal share. `times` and `values` are the
    samples that the series was made from: making it even has averaged some, which a sum can't use.
    """
    grid = _grid_of(step, series.grid)
    kept = (series.grid.slots(times) > -len(series.values)) & (times <= series.grid.anchor)
    slots = grid.buckets(times[kept])
    first, last = int(slots.min()), int(slots.max())
    if last - first > _MOST_SLOTS:
        raise OffbeatError(f"that step would make {last - first:,} points; the most is {_MOST_SLOTS:,}")
    values = aggregate(slots - first, values[kept], how)
    if grid.step < series.grid.step and how == "sum":
        starts = grid.buckets(_edges(series))
        shares = np.diff(starts)
        values, last = np.repeat(series.values / np.maximum(shares, 1), shares), int(starts[-1]) - 1
    elif grid.step < series.grid.step:
        values = fill_gaps(values, "forward" if how == "last" else fill)
    elif how == "sum":
        # The sum of half a week would pass for a slump.
        before, after = grid.buckets(series.grid.times(np.array([-len(series.values), 1]))).tolist()
        head, tail = int(before == first), int(after == last)
        if not np.isnan(whole := values[head : len(values) - tail]).all():
            known = np.flatnonzero(~np.isnan(whole))
            values, last = whole[known[0] : known[-1] + 1], first + head + int(known[-1])
            series = replace(series, partial_steps=head + tail)
    return replace(series, grid=replace(grid, anchor=int(grid.times(np.array([last]))[0])), values=values)


def _edges(series: EvenSeries) -> Integers:
    """Where each step starts, and the last ends. A value dated at a month's end is that of the time before."""
    slots = np.arange(1 - len(series.values), 2)
    return series.grid.times(slots - 1) + DAY if series.grid.unit == "month-end" else series.grid.times(slots)


def _grid_of(step: str, old: Grid) -> Grid:
    if old.unit == "index":
        if not re.fullmatch(r"[1-9]\d{0,8}", step):
            raise OffbeatError(f"a series without dates is resampled by a number of rows, not {step!r}")
        return Grid(0, int(step) * SECOND, "index")
    if re.fullmatch(r"[1-9]\d{0,2}mo", step):
        return calendar_grid(int(step.removesuffix("mo")), True, old.timezone)
    try:
        return calendar_grid(max(1, parse_duration(step)), False, old.timezone)
    except ValueError:
        raise OffbeatError(f"cannot resample to {step!r}: expected a step such as 15m, 1h, 1d, 1w or 1mo") from None


def smooth(values: Floats, window: int) -> Floats:
    """The mean of the last `window` values, or of as many as there are."""
    return values if window == 1 else pd.Series(values).rolling(window, min_periods=1).mean().to_numpy()


def fill_gaps(values: Floats, how: Fill = "interpolate") -> Floats:
    """
    A forward fill never looks ahead, so it leaves a gap at the start.

    >>> gappy = np.array([1, np.nan, 3])
    >>> fill_gaps(gappy).tolist(), fill_gaps(gappy, "forward").tolist()
    ([1.0, 2.0, 3.0], [1.0, 1.0, 3.0])
    """
    known = ~np.isnan(values)
    if known.all() or not known.any():
        return values
    positions = np.arange(len(values))
    if how == "forward":
        return values[np.maximum.accumulate(np.where(known, positions, 0))]
    return np.asarray(np.interp(positions, positions[known], values[known]))


def fill_gaps_in_season(values: Floats, period: int, shorter_period: int = 1) -> Floats:
    """Interpolate what the season leaves, so that a missing day gets the shape of a day."""
    known = ~np.isnan(values)
    if known.all():
        return values
    phases = np.arange(len(values)) % period

    def filled_by(detrended: Floats) -> Floats:
        cycle = aggregate(phases[known], detrended[known], "mean", period)
        season = (fill_gaps_in_season(cycle, shorter_period) if shorter_period > 1 else fill_gaps(cycle))[phases]
        return np.asarray(fill_gaps(values - season) + season)

    filled = filled_by(values)
    if 2 < 2 * period <= len(values):  # Under a trend, a phase that lacks its early cycles would seem high.
        filled = filled_by(values - centred_trend(filled, period))
    return np.where(known, values, filled.clip(np.nanmin(values), np.nanmax(values)))


def positive_shift(values: Floats) -> float:
    """What to add before taking logs: nothing, or what lifts the lowest value to 1."""
    lowest = float(np.nanmin(values))
    return 0.0 if lowest > 0 else max(1, -1e-9 * lowest) - lowest  # Beside a huge value, 1 would be rounded away.


def aggregate(slots: Integers, values: Floats, how: Aggregate, length: int = 0) -> Floats:
    """One value for each slot from 0; NaN for one without samples."""
    counts = np.bincount(slots, minlength=length)
    if how == "last":
        latest = np.zeros(len(counts), np.int64)
        np.maximum.at(latest, slots, np.arange(len(slots)))
        totals = values[latest]
    else:
        totals = np.bincount(slots, values, length) / (np.maximum(counts, 1) if how == "mean" else 1)
    return np.where(counts > 0, totals, np.nan)
