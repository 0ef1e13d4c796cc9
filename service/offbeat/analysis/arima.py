"""Fitting ARIMA, and choosing its order by the stepwise search of Hyndman and Khandakar (2008)."""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from statsmodels.tsa.statespace.sarimax import SARIMAX

from offbeat.analysis.arrays import Floats, is_constant, quiet
from offbeat.analysis.decomposition import classical_decomposition
from offbeat.analysis.stationarity import SIGNIFICANCE, check_stationarity
from offbeat.errors import OffbeatError

# The state grows with the period, and the cost with its cube. A longer season is taken out beforehand.
LONGEST_PERIOD = 12
_STRONG_SEASON = 0.64
_MOST_FITS = 30
_MOST_FITTED = 500  # Plenty for a handful of coefficients.


class Order(NamedTuple):
    p: int
    d: int
    q: int
    seasonal_p: int = 0
    seasonal_d: int = 0
    seasonal_q: int = 0
    period: int = 0

    def __str__(self) -> str:
        seasonal = "({},{},{})[{}]".format(*self[3:]) if any(self[3:6]) else ""
        return "ARIMA({},{},{})".format(*self[:3]) + seasonal


@dataclass(frozen=True)
class ArimaFit:
    order: Order
    results: Any  # statsmodels' SARIMAXResults, of the differenced series.

    @property
    def trend(self) -> str:
        return str(self.results.model.trend)

    def residuals_of(self, values: Floats) -> Floats:
        """One-step errors of these values under the fitted coefficients, less the first few that differencing uses."""
        model = sarimax(values, self.order, self.trend, None, simple_differencing=True)
        return np.asarray(model.filter(self.results.params, cov_type="none").resid)

    def whitening_filter(self) -> tuple[Floats, Floats]:
        """The numerator and denominator of the filter that turns the series into its residuals."""
        numerator = self.results.polynomial_reduced_ar
        for lag in [1] * self.order.d + [self.order.period] * self.order.seasonal_d:
            numerator = np.convolve(numerator, [1, *[0] * (lag - 1), -1])
        return numerator, self.results.polynomial_reduced_ma


def fit_arima(values: Floats, order: Order, exog: Floats | None = None, drift: bool = True) -> ArimaFit | None:
    """Fitted to the latest points. None where there are too few for the order, or the fit fails."""
    values, exog = values[-_MOST_FITTED:], None if exog is None else exog[-_MOST_FITTED:]
    if len(values) - order.d - order.seasonal_d * order.period < sum(order[:6]) + 5:
        return None
    trend = "c" if order.d + order.seasonal_d <= int(drift) else "n"
    with quiet():
        try:
            model = sarimax(values, order, trend, exog, simple_differencing=True)
            results = model.fit(disp=False, cov_type="none") if model.k_params else model.filter([], cov_type="none")
        except (ValueError, IndexError, np.linalg.LinAlgError):
            return None
    return ArimaFit(order, results) if np.isfinite(results.llf) else None


def sarimax(values: Floats, order: Order, trend: str, exog: Floats | None, **options: object) -> Any:
    seasonal = order[3:] if any(order[3:6]) else (0, 0, 0, 0)
    return SARIMAX(values, exog, order[:3], seasonal, trend, **{"concentrate_scale": True} | options)


def choose_arima(
    values: Floats, period: int, criterion: str = "aicc", exog: Floats | None = None, most_fits: int = _MOST_FITS
) -> ArimaFit:
    left = values if exog is None else values - exog @ np.linalg.lstsq(exog - exog.mean(axis=0), values)[0]
    seasonal = int(1 < period <= LONGEST_PERIOD and len(values) >= 3 * period)
    d, seasonal_d = _differences(left, period if seasonal else 1)
    fits: dict[tuple[int, ...], ArimaFit | None] = {}

    def score(terms: tuple[int, ...]) -> float:
        if terms not in fits and len(fits) < most_fits:
            p, q, seasonal_p, seasonal_q = terms
            fits[terms] = fit_arima(values, Order(p, d, q, seasonal_p, seasonal_d, seasonal_q, period), exog)
        fit = fits.get(terms)
        return float(getattr(fit.results, criterion)) if fit else np.inf

    starts: list[tuple[int, ...]] = [(0, 0, 0, 0), (0, 1, 0, seasonal), (1, 0, seasonal, 0), (1, 1, 0, seasonal)]
    best = min(starts, key=score)
    while better := next((terms for terms in _neighbours(best, seasonal) if score(terms) < score(best)), None):
        best = better
    chosen = fits[best]
    if chosen is None:
        raise OffbeatError(f"no ARIMA model fits these {len(values)} points")
    return chosen


def _differences(values: Floats, period: int) -> tuple[int, int]:
    """A seasonal difference for a strong season, then plain ones until KPSS is content."""
    seasonal_d = 0
    if period > 1:
        parts = classical_decomposition(values, period)
        seasonal_d = int(parts.strength(parts.seasonal) > _STRONG_SEASON)
    if seasonal_d:
        values = values[period:] - values[:-period]
    for d in range(2 - seasonal_d):
        tests = None if is_constant(values) else check_stationarity(values, "quick")
        if tests is None or tests.kpss_p >= SIGNIFICANCE:
            return d, seasonal_d
        values = np.diff(values)
    return 2 - seasonal_d, seasonal_d


def _neighbours(terms: tuple[int, ...], seasonal: int) -> list[tuple[int, ...]]:
    moves = np.vstack([np.eye(4, dtype=int), [1, 1, 0, 0]])
    nearby = np.array(terms) + np.vstack([-moves, moves])
    return [tuple(row.tolist()) for row in nearby if (row >= 0).all() and (row <= [4, 4, seasonal, seasonal]).all()]
