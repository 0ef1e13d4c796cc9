"""A value of the kind that the series has often had lately is weaker evidence, however sudden or unforeseen."""

import math

import numpy as np

from offbeat.compiling import step
from offbeat.detect.views import samples_seen

SPAN_SAMPLES = 100
PLAIN_DEVIATIONS = 9.0  # From this many standard deviations on, a value counts in full. Below, in proportion.
LEAST_WEIGHT = 0.25
MAX_TRUST = 20.0


@step
def note_ordinary(model: np.void, x: float) -> None:
    """Keeps the plain mean and variance of the latest normal values."""
    known = model["limits_count"] > 0 and model["ordinary_variance"] > 0
    reach = 20 * math.sqrt(model["ordinary_variance"]) if known else math.inf
    change, span = min(max(x - model["ordinary_mean"], -reach), reach), min(SPAN_SAMPLES, samples_seen(model))
    model["ordinary_mean"] += change / span
    model["ordinary_variance"] += (change * change - model["ordinary_variance"]) / span


@step
def trust_in_forecast(model: np.void) -> float:
    """How many times closer the forecast comes than a plain mean would."""
    trust: float = MAX_TRUST if model["rhythm"]["lag"] else min(1 / model["profile"]["unexplained"], MAX_TRUST)
    return trust


@step
def plain_distance(model: np.void) -> float:
    return PLAIN_DEVIATIONS * math.sqrt(model["ordinary_variance"]) + 1e-150


@step
def weight_of(model: np.void, x: float, error: float) -> float:
    """The share of its size that a single sample counts with. A very good forecast stands in for the plain mean."""
    distance = max(abs(x - model["ordinary_mean"]), abs(error) * trust_in_forecast(model))
    weight: float = min(max(distance / plain_distance(model), LEAST_WEIGHT), 1.0)
    return weight


@step
def room_for(limit: float, past_mean: float, past_forecast: float, plain: float, trust: float) -> float:
    """The size that reaches `limit` once weighted, for a view whose zero lies so far past the mean and the forecast."""
    room = min(_root(past_mean, limit * plain), _root(past_forecast, limit * plain / trust))
    return min(max(room, limit), limit / LEAST_WEIGHT)


@step
def _root(offset: float, product: float) -> float:
    """Of size × (size + offset) = product."""
    return math.sqrt(offset * offset / 4 + product) - offset / 2
