"""Try every candidate from earlier origins, weigh it by its errors there, and combine."""

from dataclasses import dataclass, replace

import numpy as np

from offbeat.analysis.arrays import Floats, Integers
from offbeat.analysis.prepare import fill_gaps_in_season
from offbeat.forecast.auto.autoregression import autoregression_paths
from offbeat.forecast.auto.interval import interval_reach
from offbeat.forecast.auto.levels import COURSE_PRIORS, level_paths
from offbeat.forecast.baselines import naive
from offbeat.forecast.task import Forecast, Task, season_words, symmetric

_FEWEST_POINTS = 6
_LARGEST_LOG = 350
_ORIGINS = 14
_TRIED_LEADS = 48
_LEADS_AT_ONCE = 8192  # Bounds the memory of a long horizon.

# docs/forecast.md tells what these were tuned on.
_SHARPNESS = 16  # With ample evidence, a candidate's weight falls as this power of its error.
_HALF_EVIDENCE = 4  # The number of horizons at which that power is halved.
_FADE = 0.88  # An origin's say, against the next one's.
_TRIM = 0.3
_LOG_PRIOR = 2
_REGRESSION_PRIOR = 12  # There are few regressions, among many profiles that resemble each other.
_POINTS_FOR_REGRESSION = 150


@dataclass(frozen=True)
class _Candidates:
    values: Floats
    short: int
    long: int

    def paths(self, origins: Integers, leads: Integers) -> tuple[Floats, Floats]:
        """Forecasts by candidate, origin and lead, and the weight of each candidate before any evidence."""
        centre, spread = self.values.mean(), self.values.std() or 1.0
        paths, priors = self._on_scale((self.values - centre) / spread, origins, leads)
        paths = paths * spread + centre
        if self.values.min() < 0 or np.mean(self.values == 0) > 0.2:
            return paths, priors
        shift = 0.0 if self.values.min() > 0 else 0.05 * centre
        logged, _ = self._on_scale(np.log(self.values + shift), origins, leads)
        return np.concatenate([paths, np.exp(logged.clip(max=_LARGEST_LOG)) - shift]), np.concatenate(
            [priors, _LOG_PRIOR * priors]
        )

    def _on_scale(self, values: Floats, origins: Integers, leads: Integers) -> tuple[Floats, Floats]:
        paths = level_paths(values, origins, leads, self.short, self.long)
        priors = np.resize(COURSE_PRIORS, len(paths))
        if len(values) >= max(60, 3 * self.short):
            regressions = autoregression_paths(values, origins, leads, self.short, self.long)
            paths = np.concatenate([paths, regressions])
            trust = min(1, len(values) / _POINTS_FOR_REGRESSION) ** 2
            priors = np.append(priors, np.full(len(regressions), _REGRESSION_PRIOR * trust))
        # Twice the pace of the whole history is the most that any candidate may claim.
        room = np.ptp(values) * (1 + 2 * leads / len(values))
        return paths.clip(values.min() - room, values.max() + room), priors


def auto(task: Task) -> Forecast:
    if task.observed.sum() < _FEWEST_POINTS:
        return naive(task)
    if task.exog_names:
        return _with_regressors(task)
    short, long = (*task.periods, 1, 1)[:2]
    candidates = _Candidates(_without_wild_values(task.values, short), short, long)
    count, furthest = len(task.values), max(task.horizon, 6)
    origins = _origins(count, furthest, short, long)
    leads = np.unique(np.linspace(1, furthest, _TRIED_LEADS).round().astype(np.int64))
    paths, priors = candidates.paths(np.append(origins, count), leads)
    truth = np.append(np.where(task.observed, candidates.values, np.nan), np.nan)
    actual = truth[np.minimum(origins[:, None] + leads - 1, count)]
    if np.isnan(actual).all():
        return naive(task)
    evidence = (count - origins[0]) / min(furthest, count - origins[0])
    weights = _weigh(paths[:, :-1], actual, priors, evidence)
    if len(leads) == furthest:
        expected = _trimmed_mean(paths[:, -1, : task.horizon], weights)
    else:
        parts = np.split(np.arange(1, furthest + 1), range(_LEADS_AT_ONCE, furthest, _LEADS_AT_ONCE))
        expected = np.concatenate(
            [_trimmed_mean(candidates.paths(np.array([count]), part)[0][:, 0], weights) for part in parts]
        )
    reach = interval_reach(actual, np.tensordot(weights, paths[:, :-1], 1), leads, expected, evidence)
    description = f"a weighted combination of {len(weights)} forecasts, trying {season_words(short, long)}"
    return symmetric(expected, reach, description)


def _origins(count: int, horizon: int, short: int, long: int) -> Integers:
    """Where to try the candidates from: over the last several horizons, leaving each enough history."""
    earliest = max(min(count - 2, max(2 * short, count // 3, 3)), long + short if long > 1 else short)
    span = min(count - earliest, max(7 * horizon, 3 * short, 28))
    return np.unique(count - np.ceil(np.arange(1, _ORIGINS + 1) * span / _ORIGINS).astype(np.int64))


def _weigh(paths: Floats, actual: Floats, priors: Floats, evidence: float) -> Floats:
    """Errors are averaged in logs, so that one unforeseeable day does not decide; later origins count for more."""
    known = ~np.isnan(actual)
    errors = np.einsum("col,ol->co", np.abs(paths - np.nan_to_num(actual)), known.astype(float))
    say = known.sum(axis=1) * _FADE ** np.arange(len(actual))[::-1]
    floor = 0.05 * errors.mean(axis=1, keepdims=True) + 1e-9 * errors.mean() + 1e-300
    scores = np.log(errors + floor) @ (say / say.sum())
    weights = priors * np.exp(-_SHARPNESS * evidence / (evidence + _HALF_EVIDENCE) * (scores - scores.min()))
    return np.asarray(weights / weights.sum())


def _trimmed_mean(paths: Floats, weights: Floats) -> Floats:
    """The mean of the middle of the weight at each lead, which a few stray candidates cannot move."""
    order = paths.argsort(axis=0)
    shares = np.diff(weights[order].cumsum(axis=0).clip(_TRIM, 1 - _TRIM), axis=0, prepend=_TRIM) / (1 - 2 * _TRIM)
    return np.asarray((np.take_along_axis(paths, order, axis=0) * shares).sum(axis=0))


def _without_wild_values(values: Floats, period: int) -> Floats:
    """Replace the odd value far outside all the rest. One that recurs with the season, or lasts, stays."""
    rank = max(1, len(values) // max(200, 2 * period))
    low, high = np.partition(values, [rank, -1 - rank])[[rank, -1 - rank]]
    wild = np.abs(values - (low + high) / 2) > 2.5 * (high - low)
    if wild[-3:].all():  # A new level, too young to be among the usual values.
        wild[np.flatnonzero(~wild)[-1] :] = False
    return fill_gaps_in_season(np.where(wild, np.nan, values), period)


def _with_regressors(task: Task) -> Forecast:
    """Forecast what the regressors leave. Their effects are fitted on differences, free of trend and season."""
    count, lag = len(task.values), task.period
    table = np.column_stack([task.exog[:count], task.values])
    changes = (table[lag:] - table[:-lag])[task.observed[lag:] & task.observed[:-lag]]
    task.require_points(lag + len(task.exog_names) + _FEWEST_POINTS)
    changes -= changes.mean(axis=0)
    effects = np.linalg.lstsq(changes[:, :-1], changes[:, -1])[0]
    outside = task.exog @ effects
    left = fill_gaps_in_season(np.where(task.observed, task.values - outside[:count], np.nan), lag)
    rest = auto(replace(task, values=left, exog_names=()))
    coefficients = {f"exog {name}": effect for name, effect in zip(task.exog_names, effects.tolist(), strict=True)}
    return symmetric(rest.expected + outside[count:], rest.upper - rest.expected, rest.description, coefficients)
