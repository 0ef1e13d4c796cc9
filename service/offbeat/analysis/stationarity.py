"""Whether a series keeps returning to one level, by two tests whose null hypotheses are opposite."""

import warnings
from typing import Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray
from statsmodels.tools.sm_exceptions import InterpolationWarning
from statsmodels.tsa.stattools import adfuller, kpss

SIGNIFICANCE = 0.05
MIN_POINTS = 12
QUICK_LAGS = 4

# For good, as `catch_warnings` does not hold while another thread enters and leaves it.
warnings.filterwarnings("ignore", category=InterpolationWarning)


class Stationarity(NamedTuple):
    """A small `adf_p` speaks for stationarity, and a small `kpss_p` against. KPSS's table spans only 0.01 to 0.1."""

    adf_statistic: float
    adf_p: float
    adf_lags: int
    adf_critical: dict[str, float]
    kpss_statistic: float
    kpss_p: float
    kpss_lags: int

    @property
    def stationary(self) -> bool:
        """Both tests agree that it is."""
        return self.adf_p < SIGNIFICANCE <= self.kpss_p


def check_stationarity(
    values: NDArray[np.float64], lags: Literal["quick", "aic"] = "aic", verdict_only: bool = False
) -> Stationarity | None:
    """ADF and KPSS on finite, evenly spaced values; None where they are too few or too regular to test.

    "quick" fixes ADF's lags, which is hundreds of times faster on a long series than choosing them by AIC.
    `verdict_only` also gives None where KPSS rejects stationarity, and so saves the slower test.

    >>> noise = np.random.default_rng(0).normal(size=300)
    >>> check_stationarity(noise).stationary, check_stationarity(noise.cumsum(), "quick").stationary
    (True, False)
    """
    if len(values) < MIN_POINTS or values.min() == values.max():
        return None
    # Neither test depends on the unit, but their sums of squares overflow and lose digits in an extreme one.
    scaled = values / np.abs(values).max()
    scaled = (scaled - scaled.mean()) / scaled.std()
    with warnings.catch_warnings(action="ignore"):  # KPSS warns whenever its p-value is at an end of the table.
        try:
            level = kpss(scaled, nlags="auto", result_object=True)
            if verdict_only and level.pvalue < SIGNIFICANCE:
                return None
            if lags == "quick":
                adf = adfuller(scaled, maxlag=min(QUICK_LAGS, len(values) // 8), autolag=None, result_object=True)
            else:
                adf = adfuller(scaled, autolag="AIC", result_object=True)
        except (ValueError, OverflowError, np.linalg.LinAlgError):
            return None
    if not np.isfinite([adf.statistic, adf.pvalue, level.statistic, level.pvalue]).all():
        return None
    return Stationarity(
        float(adf.statistic),
        float(adf.pvalue),
        int(adf.lags),
        {name: float(value) for name, value in adf.critical_values.items()},
        float(level.statistic),
        float(level.pvalue),
        int(level.lags),
    )
