"""Least-squares regressions on the step number, with a season and outside regressors where asked."""

import numpy as np
from statsmodels.regression.linear_model import OLS

from offbeat.analysis.arrays import Floats, quiet
from offbeat.analysis.averages import centred_trend
from offbeat.analysis.trend import Terms, find_knots, piecewise_terms, polynomial_terms
from offbeat.errors import OffbeatError
from offbeat.forecast.task import Forecast, Task, season_words

_MOST_DUMMIES = 400
_MOST_HARMONICS = 10
_MOST_CELLS = 4_000_000


def linear(task: Task) -> Forecast:
    return _regress(task, polynomial_terms(_steps(task), 1), "a linear trend")


def quadratic(task: Task) -> Forecast:
    return _regress(task, polynomial_terms(_steps(task), 2), "a quadratic trend")


def quadratic_seasonal(task: Task) -> Forecast:
    if task.period > _MOST_DUMMIES:
        raise OffbeatError(f"a season of {task.period} steps needs too many dummies; the fourier model suits it")
    steps = _steps(task)
    phases = (steps - 1) % task.period
    dummies: Terms = {f"season {phase + 1}": phases == phase for phase in range(1, task.period)}
    return _regress(task, polynomial_terms(steps, 2) | dummies, f"a quadratic trend, with {season_words(task.period)}")


def fourier(task: Task) -> Forecast:
    terms = polynomial_terms(_steps(task), 1) | _waves(task)
    return _regress(task, terms, f"a linear trend and Fourier terms, with {season_words(*task.periods)}")


def piecewise(task: Task) -> Forecast:
    knots = find_knots(
        centred_trend(task.values, task.period) if 2 < 2 * task.period <= len(task.values) else task.values
    )
    return _regress(task, piecewise_terms(_steps(task), knots), f"a linear trend in {len(knots) + 1} piece(s)")


def _steps(task: Task) -> Floats:
    return np.arange(1.0, len(task.values) + task.horizon + 1)


def _waves(task: Task) -> Terms:
    terms: Terms = {}
    steps = _steps(task)
    for period in task.periods:
        for harmonic in range(1, min(_MOST_HARMONICS, period // 2) + 1):
            if period != task.periods[0] and harmonic * task.periods[0] % period == 0:
                continue  # The shorter season has this wave already.
            angles = 2 * np.pi * harmonic * steps / period
            terms[f"cos {harmonic}/{period}"] = np.cos(angles)
            if 2 * harmonic < period:
                terms[f"sin {harmonic}/{period}"] = np.sin(angles)
    return terms


def _regress(task: Task, terms: Terms, description: str) -> Forecast:
    terms = terms | {f"exog {name}": task.exog[:, i] for i, name in enumerate(task.exog_names)}
    task.require_points(len(terms) + 1)
    rows = np.flatnonzero(task.observed)
    if len(rows) * len(terms) > _MOST_CELLS:
        # At random, since every n-th row could miss some phases of the season.
        rows = np.random.default_rng(0).choice(rows, _MOST_CELLS // len(terms), replace=False)
    past = np.column_stack([term[rows] for term in terms.values()])
    future = np.column_stack([term[len(task.values) :] for term in terms.values()])
    scales = np.where(past.any(axis=0), np.abs(past).max(axis=0), 1)
    with quiet():
        fit = OLS(task.values[rows], past / scales).fit()
        prediction = fit.get_prediction(future / scales)
        lower, upper = prediction.conf_int(obs=True).T
    coefficients = dict(zip(terms, (fit.params / scales).tolist(), strict=True))
    return Forecast(prediction.predicted_mean, lower, upper, description, coefficients)
