"""Which period a series repeats with, and whether its swing grows with its level."""

from dataclasses import dataclass

import numpy as np

from offbeat.analysis.arrays import Floats, is_constant
from offbeat.analysis.averages import centred_average, centred_trend
from offbeat.analysis.period import find_period

# A longer period can imitate any that divides it, so it has to leave clearly less.
_CLEARLY_LESS = 0.95
_MOST_POINTS = 400_000


@dataclass(frozen=True)
class Candidate:
    period: int
    residual: float  # Root mean square of what the season leaves, under a trend that all candidates share.
    strength: float  # The share of the detrended variance that the other cycles predict.
    convincing: bool


@dataclass(frozen=True)
class Season:
    period: int | None
    candidates: tuple[Candidate, ...]

    @property
    def periods(self) -> tuple[int, ...]:
        """The period, after the strongest shorter season that nests in it: the day within the week."""
        if self.period is None:
            return ()
        inner = [c for c in self.candidates if c.convincing and c.period < self.period and self.period % c.period == 0]
        return (min(inner, key=lambda c: c.residual).period, self.period) if inner else (self.period,)


def find_season(values: Floats, calendar_periods: tuple[int, ...] = (), shortest: int = 2) -> Season:
    """Of the calendar's periods and those that autocorrelation suggests, the one that leaves the least."""
    values = values[-max(_MOST_POINTS, 4 * max(calendar_periods, default=0)) :]
    if len(values) < 6 or is_constant(values):
        return Season(None, ())
    values = _tamed(values)
    possible = {*calendar_periods, *_suggested(values, calendar_periods)}
    periods = sorted(period for period in possible if shortest <= period <= len(values) // 2)
    detrended = {period: values - centred_trend(values, period) for period in periods}
    strengths = {period: _strength(detrended[period], period, values.var()) for period in periods}
    # Chance alone lines up a few cycles, the more so when the period was picked for doing it.
    convincing = [p for p in periods if strengths[p] > 0.02 + (1.6 if p in calendar_periods else 2.4) * p / len(values)]
    if seasons := [period for period in convincing if period in calendar_periods and strengths[period] > 0.3]:
        inner = seasons[-1]
        convincing = [p for p in convincing if p in calendar_periods or not _is_cycle(p, inner, detrended[inner])]
    shared = detrended[max(convincing or periods)] if periods else values
    candidates = [Candidate(p, float(np.sqrt(_left(shared, p))), strengths[p], p in convincing) for p in periods]
    return Season(_choose(candidates, calendar_periods, 1e-6 * values.std()), tuple(candidates))


def find_cycle(adjusted: Floats, period: int) -> int | None:
    """The length of a swing, slower than the season, in a seasonally adjusted series."""
    block = max(1, period // 4)
    level = centred_average(adjusted, period)
    cycle = find_season(level[~np.isnan(level)][::block], shortest=3 * period // (2 * block) + 1).period
    return cycle and cycle * block


def is_multiplicative(values: Floats, period: int) -> bool:
    """Whether seasonal factors leave less than seasonal offsets do. Only a positive series can have factors."""
    if values.min() <= 0 or len(values) < 2 * period:
        return False
    trend = centred_trend(values, period)
    if trend.min() <= 0:  # Carried on to the ends, a steep trend can cross zero.
        trend = centred_average(values, period)
    by_factors = trend * _other_cycles(values / trend, period)
    return bool(np.nanmean((values - by_factors) ** 2) < _CLEARLY_LESS * _left(values - trend, period))


def _choose(candidates: list[Candidate], calendar_periods: tuple[int, ...], rounding: float) -> int | None:
    """The smallest residual wins, unless the calendar's period, or one that divides it, does about as well."""
    convincing = [candidate for candidate in candidates if candidate.convincing]
    if not convincing:
        return None
    best = min(convincing, key=lambda candidate: candidate.residual)
    close = [c.period for c in convincing if _CLEARLY_LESS * c.residual <= best.residual + rounding]
    return min([p for p in close if p in calendar_periods] or [p for p in close if best.period % p == 0])


def _is_cycle(period: int, season: int, detrended: Floats) -> bool:
    """A slow swing that the season's own trend follows is no season, however regular."""
    return period > 1.5 * season and _left(detrended, period) > 0.64 * _left(detrended, season)


def _suggested(values: Floats, calendar_periods: tuple[int, ...]) -> set[int]:
    """A season shows best once the trend is gone, whether that is straight or wanders."""
    steps = np.arange(len(values)) - (len(values) - 1) / 2
    straightened = values - values.mean() - steps * (steps @ values) / (steps @ steps)
    suggested = set()
    for period in filter(None, (find_period(straightened), find_period(np.diff(values)), _faint_wave(straightened))):
        multiples = (known * round(period / known) for known in calendar_periods)
        near = next((multiple for multiple in multiples if abs(multiple - period) <= 0.02 * period), None)
        # A period of 37.5 points repeats exactly only every 75.
        suggested |= {near} if near else {round(period), round(2 * period if 0.3 < period % 1 < 0.7 else period)}
    return suggested


def _faint_wave(values: Floats) -> float | None:
    """The periodogram's peak, which shows a wave too weak for autocorrelation, if it towers over its surroundings."""
    size = 1 << (2 * len(values)).bit_length()
    power = np.abs(np.fft.rfft(values, size)) ** 2
    slowest = 4 * size // len(values)
    if slowest >= len(power):
        return None
    peak = slowest + int(power[slowest:].argmax())
    return size / peak if power[peak] > 30 * np.median(power[peak // 2 : 3 * peak // 2]) else None


def _tamed(values: Floats) -> Floats:
    """Clip what lies far outside all the rest, or one spike would outweigh the season."""
    rank = max(1, len(values) // 2000)
    low, high = np.partition(values, [rank, -1 - rank])[[rank, -1 - rank]]
    return values.clip(low - (high - low) / 4, high + (high - low) / 4)


def _strength(detrended: Floats, period: int, whole_variance: float) -> float:
    variance = np.nanvar(detrended)
    return max(0.0, float(1 - _left(detrended, period) / variance)) if variance > 1e-12 * whole_variance else 0.0


def _left(detrended: Floats, period: int) -> float:
    return float(np.nanmean((detrended - _other_cycles(detrended, period)) ** 2))


def _other_cycles(detrended: Floats, period: int) -> Floats:
    """Each point's season as the other cycles have it, so that a long period gains nothing by fitting noise."""
    phases, known = np.arange(len(detrended)) % period, ~np.isnan(detrended)
    filled = np.where(known, detrended, 0)
    others = np.bincount(phases, known)[phases] - 1
    means = (np.bincount(phases, filled)[phases] - filled) / np.maximum(others, 1)
    return np.where(others > 0, means, np.nanmean(detrended))
