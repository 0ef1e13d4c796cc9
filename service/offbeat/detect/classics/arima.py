"""ARIMA's forecast of the next sample, give or take three standard errors.

KPSS decides on a difference, and AIC on the order. The estimates are Hannan and Rissanen's (1982): two regressions,
where maximum likelihood would be a search.
"""

from contextlib import suppress
from typing import NamedTuple

import numpy as np
from scipy.signal import lfilter
from statsmodels.tsa.arima.estimators.hannan_rissanen import hannan_rissanen

from offbeat.analysis.arrays import Floats
from offbeat.analysis.stationarity import SIGNIFICANCE, check_stationarity
from offbeat.detect.classics.method import Fitting, Method, Verdicts, dense, error_limit, windows_of

_WINDOW = 48
_MOST_POINTS = 2000
_ORDERS = ((0, 0), (1, 0), (0, 1), (1, 1), (2, 1), (3, 0))

# A forecast is linear in the samples before it, so any order comes down to one weight a sample, and a constant.
_PARAMETERS = np.dtype([("layer", "f8", (_WINDOW, 1)), ("limit", "f8")])


class _Arma(NamedTuple):
    aic: float
    ar: Floats  # Lag polynomials.
    ma: Floats
    errors: Floats


def _fit(values: Floats, parameters: np.void) -> str:
    values = values[-_MOST_POINTS:]
    tests = check_stationarity(values, "quick")
    d = int(tests is not None and tests.kpss_p < SIGNIFICANCE)
    changes = np.diff(values, d)
    mean = float(changes.mean())
    best = min(filter(None, (_estimate(changes - mean, p, q) for p, q in _ORDERS)), key=lambda arma: arma.aic)

    # The error of a forecast as a filter of the window, with the errors before the window taken as zero.
    weights = lfilter(best.ar, best.ma, np.eye(1, _WINDOW - d)[0])
    on_values = np.convolve(weights, [1, -1]) if d else weights
    parameters["layer"][:, 0] = [*-on_values[:0:-1], mean * weights.sum()]
    windows = windows_of(values, _WINDOW)
    errors = windows[:, -1] - _forecast(windows, parameters)
    parameters["limit"] = max(error_limit(errors), error_limit(best.errors))
    return f"ARIMA({len(best.ar) - 1},{d},{len(best.ma) - 1})"


def _estimate(values: Floats, p: int, q: int) -> _Arma | None:
    with suppress(ValueError, np.linalg.LinAlgError):
        found, _ = hannan_rissanen(values, p, q, demean=False, unbiased=False, initial_ar_order=12 if q else None)
        if found.is_stationary and found.is_invertible:
            ar, ma = np.append(1, -found.ar_params), np.append(1, found.ma_params)
            errors = lfilter(ar, ma, values)[3:]  # The same points for every order.
            return _Arma(len(errors) * np.log(np.square(errors).mean()) + 2 * (p + q), ar, ma, errors)
    return None


def _forecast(windows: Floats, parameters: np.void) -> Floats:
    return dense(windows[:, :-1], parameters["layer"])[:, 0]


def _judge(windows: Floats, parameters: np.void) -> Verdicts:
    return Verdicts(_forecast(windows, parameters), parameters["limit"], parameters["limit"])


METHOD = Method(_WINDOW, _judge, Fitting(_PARAMETERS, _fit))
