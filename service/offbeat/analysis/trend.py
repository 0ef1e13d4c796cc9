"""Trends as regressions on the step number, which counts from 1."""

from dataclasses import dataclass

import numpy as np

from offbeat.analysis.arrays import Floats

Terms = dict[str, Floats]

_MOST_KNOTS = 4
_KNOT_PLACES = 60
_MOST_POINTS = 5000


@dataclass(frozen=True)
class TrendFit:
    coefficients: dict[str, float]
    fitted: Floats
    rmse: float
    r_squared: float


def polynomial_terms(steps: Floats, degree: int) -> Terms:
    return dict(list({"intercept": np.ones(len(steps)), "t": steps, "t^2": steps**2}.items())[: degree + 1])


def piecewise_terms(steps: Floats, knots: list[int]) -> Terms:
    return polynomial_terms(steps, 1) | {f"slope change after t={knot}": np.maximum(steps - knot, 0) for knot in knots}


def fit_trend(values: Floats, terms: Terms) -> TrendFit:
    design = np.column_stack(list(terms.values()))
    scales = np.abs(design).max(axis=0)
    coefficients = np.linalg.lstsq(design / scales, values)[0] / scales
    fitted = design @ coefficients
    error = float(np.mean((values - fitted) ** 2))
    r_squared = 1 - error / float(values.var()) if values.var() else 0.0
    return TrendFit(dict(zip(terms, coefficients.tolist(), strict=True)), fitted, error**0.5, r_squared)


def find_knots(values: Floats) -> list[int]:
    """The steps at which the slope changes: added one at a time, and moved, for as long as BIC falls."""
    every = 1 + len(values) // _MOST_POINTS
    steps, thinned = np.arange(1.0, len(values) + 1)[::every], values[::every]
    # A knot near either end would make a slope of a few points, and a forecast would carry it on.
    margin = max(3, len(values) // 10)
    places = sorted({round(place) for place in np.linspace(margin, len(values) - margin, _KNOT_PLACES)})

    def best_with(kept: list[int]) -> list[int]:
        free = [place for place in places if all(abs(place - knot) >= margin for knot in kept)]
        choices = [[*kept, place] for place in free] or [kept]
        return min(choices, key=lambda knots: fit_trend(thinned, piecewise_terms(steps, knots)).rmse)

    knots: list[int] = []
    while len(knots) < _MOST_KNOTS and len(values) >= 12:
        more = best_with(knots)
        for _ in more:
            more = best_with(more[1:])
        simple, richer = (fit_trend(thinned, piecewise_terms(steps, choice)) for choice in (knots, more))
        if not is_better(thinned, richer, simple, extra_parameters=2):
            break
        knots = more
    return sorted(knots)


def beats_a_random_walk(values: Floats, fit: TrendFit, parameters: int) -> bool:
    """By BIC, with each residual following from the one before. Any curve seems to fit a series that only wanders."""
    residuals = values - fit.fitted
    carried = np.linalg.lstsq(residuals[:-1, None], residuals[1:])[0]
    left, steps = np.mean((residuals[1:] - carried * residuals[:-1]) ** 2), np.mean(np.diff(values) ** 2)
    return bool(left * len(values) ** ((parameters + 1) / len(values)) < steps)


def is_better(values: Floats, richer: TrendFit, simple: TrendFit, extra_parameters: int) -> bool:
    """By BIC, counting correlated residuals as the fewer independent ones that they are worth."""
    if simple.rmse <= 1e-9 * values.std():
        return False
    if richer.rmse <= 1e-9 * values.std():
        return True
    residuals = values - richer.fitted
    correlation = max(0.0, float(residuals[1:] @ residuals[:-1] / (residuals @ residuals)))
    count = max(len(values) * (1 - correlation) / (1 + correlation), 3)
    return bool(2 * count * np.log(simple.rmse / richer.rmse) > extra_parameters * np.log(len(values)))
