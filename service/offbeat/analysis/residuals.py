"""Whether a model's residuals are white noise of one size."""

from dataclasses import dataclass

import numpy as np
from scipy.stats import levene
from statsmodels.stats.diagnostic import acorr_ljungbox, acorr_lm

from offbeat.analysis.arrays import Floats
from offbeat.analysis.stationarity import SIGNIFICANCE

_FEWEST_FOR_GARCH = 50


@dataclass(frozen=True)
class Garch:
    """GARCH(1,1): variance = omega + alpha × the last squared residual + beta × the last variance."""

    omega: float
    alpha: float
    beta: float
    volatility: Floats


@dataclass(frozen=True)
class ResidualChecks:
    lags: int
    ljung_box_p: float
    arch_p: float  # Engle's test, for bursts.
    levene_p: float  # The first third against the last, for a drift.
    variance_changes: bool
    garch: Garch | None

    @property
    def white(self) -> bool:
        return self.ljung_box_p >= SIGNIFICANCE


def check_residuals(residuals: Floats, fitted_terms: int, period: int) -> ResidualChecks:
    scaled = residuals / residuals.std()
    lags = max(min(max(10, 2 * period), len(scaled) // 5, 100), fitted_terms + 1)
    ljung_box_p = float(acorr_ljungbox(scaled, [lags], model_df=fitted_terms)["lb_pvalue"].iloc[0])
    arch_p = float(acorr_lm(scaled**2, nlags=min(5, len(scaled) // 5), result_object=True).lmpval)
    third = len(scaled) // 3
    levene_p = float(levene(scaled[:third], scaled[-third:]).pvalue)
    arch_p, levene_p = np.nan_to_num([arch_p, levene_p], nan=1).tolist()  # Undefined where nothing varies.
    changes = min(arch_p, levene_p) < SIGNIFICANCE / 2  # Two tests share the 5%.
    garch = _fit_garch(residuals) if changes and len(residuals) >= _FEWEST_FOR_GARCH else None
    return ResidualChecks(lags, ljung_box_p, arch_p, levene_p, changes, garch)


def _fit_garch(residuals: Floats) -> Garch | None:
    from arch import arch_model

    scale = float(residuals.std())
    fit = arch_model(residuals / scale, mean="zero", rescale=False).fit(disp="off", show_warning=False)
    if fit.convergence_flag:
        return None
    omega, alpha, beta = fit.params.tolist()
    return Garch(omega * scale**2, alpha, beta, np.asarray(fit.conditional_volatility) * scale)
