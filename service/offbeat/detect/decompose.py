"""Splits a series' slots into a trend, the seasons that prove themselves on held-out data, and the rest."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from offbeat.analysis.arrays import Floats
from offbeat.analysis.period import find_period
from offbeat.analysis.ranks import capped_sizes, median
from offbeat.detect.local_time import local_times, on_holiday
from offbeat.detect.model import MAX_SEASONS, TABLE_SIZE
from offbeat.detect.seasons import CYCLE, DAILY, DAILY_SPLIT, MONTH_BINS, MONTHLY, WEEKLY, YEARLY
from offbeat.detect.shapes import fit_shape
from offbeat.detect.summary import SLOT_MICROS
from offbeat.detect.trend import Trend, fit_trend
from offbeat.rules import Rule
from offbeat.units import DAY, WEEK

MONTH = 2_629_746_000_000
YEAR = 12 * MONTH
MIN_GAIN = 0.03  # The share of the error that a season must remove.
MIN_GAIN_ERRORS = 3.5  # And that gain in its own standard errors.


class Timeline(NamedTuple):
    times: NDArray[np.int64]  # The middle of each slot's samples.
    local: NDArray[np.int64]
    holiday: NDArray[np.bool_]
    spacing: int
    dense: bool  # Slots hold several samples.

    @property
    def span(self) -> int:
        return int(self.times[-1] - self.times[0]) + self.spacing


class Season(NamedTuple):
    kind: int
    period: int
    bins: int
    shift: float
    coarse: bool
    table: Floats
    held_out: Floats


class Decomposition(NamedTuple):
    timeline: Timeline
    trend: Trend  # The seasons and the residual are at today's size, by its scale.
    seasons: list[Season]
    residual: Floats  # By seasons that were fitted without the slot in question, so no smaller than tomorrow's.


def decompose(slots: NDArray[np.void], rule: Rule) -> Decomposition:
    timeline = _timeline(slots, rule)
    trend = fit_trend(timeline.times, timeline.spacing, slots["mean"])
    residual = (slots["mean"] - trend.levels) * trend.scale
    seasons: list[Season] = []
    rejected: set[str] = set()  # On the residual as it is.
    for rivals in (("day", "split", "week", "cycle"), ("week", "month", "year"), ("month", "cycle")):
        room = TABLE_SIZE - sum(len(season.table) for season in seasons)
        taken = {season.kind for season in seasons}
        best = None
        for name in (name for name in rivals if name not in rejected):
            layout = _layout(name, timeline, residual, room)
            if layout is None or layout[0] in taken:
                continue
            season = _fit_season(timeline, residual, *layout)
            if season and _improves(residual - best.held_out if best else residual, residual - season.held_out):
                best = season
        rejected = set() if best else rejected.union(rivals)
        if best and len(seasons) < MAX_SEASONS:
            seasons.append(best)
            residual = residual - best.held_out
    return Decomposition(timeline, trend, seasons, residual)


def _timeline(slots: NDArray[np.void], rule: Rule) -> Timeline:
    times = slots["time"] - slots["span_micros"] // 2
    local = local_times(times, rule.timezone)
    spacing = max(int(median(np.diff(times[-500:]).astype(np.float64))), SLOT_MICROS) if len(times) > 1 else SLOT_MICROS
    return Timeline(
        times,
        local,
        on_holiday(local, rule.holidays),
        spacing,
        bool(slots["count"][-500:].sum() > 1.1 * min(len(slots), 500)),
    )


def _layout(name: str, timeline: Timeline, values: Floats, room: int) -> tuple[int, int, int] | None:
    """The kind, period and bins of a season, if the history is long and fine enough to show it."""
    span, spacing = timeline.span, timeline.spacing
    per_day = max(round(DAY / spacing), 1)
    if name == "day" and per_day > 1 and span >= 1.8 * DAY:
        return DAILY, DAY, per_day
    if name == "split" and spacing < 1.5 * DAY and span >= WEEK:
        return DAILY_SPLIT, DAY, per_day
    if name == "week" and spacing < 1.5 * DAY and span >= 2 * WEEK and room >= 7 * min(per_day, 48):
        return WEEKLY, WEEK, 7 * min(per_day, 96 if room >= 7 * 96 else 48)
    if name == "month" and spacing < 1.5 * DAY and span >= 2 * MONTH and room >= MONTH_BINS:
        return MONTHLY, MONTH, MONTH_BINS
    if name == "year" and spacing < YEAR / 3 and span >= 2 * YEAR and room >= 73:
        return YEARLY, YEAR, min(round(YEAR / spacing), 73)
    if name == "cycle" and room >= 32 and (period := _free_period(timeline, values)):
        return CYCLE, period, min(max(round(period / spacing), 2), room, 288)
    return None


def _free_period(timeline: Timeline, values: Floats) -> int | None:
    places = np.rint((timeline.times - timeline.times[-1]) / timeline.spacing).astype(np.int64)
    first = places.searchsorted(-2047)
    even = np.full(1 - places[first], np.nan)
    even[places[first:] - 1] = values[first:]
    points = find_period(even)
    if points is None:
        return None
    if abs(points - round(points)) * len(even) / points < 0.5:
        points = round(points)
    period = round(points * timeline.spacing)
    return None if any(abs(period / known - 1) < 0.06 for known in (DAY, WEEK, MONTH, YEAR)) else period


def _fit_season(timeline: Timeline, values: Floats, kind: int, period: int, bins: int) -> Season | None:
    shape = fit_shape(kind, period, bins, timeline.times, timeline.local, timeline.holiday, values)
    if shape is None:
        return None
    coarse = kind != MONTHLY and (timeline.dense or shape.alignment < 0.95)
    return Season(kind, period, bins, shape.shift, coarse, shape.table, shape.held_out)


def _improves(before: Floats, after: Floats) -> bool:
    """Whether errors fell, by enough to matter and more than by chance. An outlier in both cancels out."""
    gains = np.abs(before) - np.abs(after)
    chance = np.sqrt(2) * np.linalg.norm(np.minimum(gains, 0))  # A useless season would lose as much as it gains.
    gain = gains.sum()
    return bool(gain > MIN_GAIN_ERRORS * chance and gain > MIN_GAIN * capped_sizes(before, 200).sum())
