"""A study as plain figures for JSON."""

import math
from dataclasses import asdict
from typing import Any

import numpy as np

from offbeat.analysis.arrays import Floats, Integers
from offbeat.analysis.decomposition import Decomposition
from offbeat.analysis.study.whole import Study
from offbeat.analysis.transforms import first_fifth_against_rest, mildest_stationary
from offbeat.units import SECOND, to_datetime

Figures = dict[str, Any]

_MOST_BINS = 60


def study_figures(study: Study) -> Figures:
    """A part that doesn't apply is None, and `skipped` says why."""
    mildest = mildest_stationary(study.transforms or [])
    figures = _overview(study) | {
        "period": study.period,
        "decomposition": "multiplicative" if study.multiplicative else "additive",
        "season": _season(study),
        "trend": _trend(study),
        "stationarity": _stationarity(study),
        "mildest_stationary": mildest and mildest.name,
        "first_fifth_against_rest": first_fifth_against_rest(study.values) if len(study.values) >= 10 else None,
        "autocorrelation": study.autocorrelation and asdict(study.autocorrelation),
        "cross_correlation": study.cross_correlation and asdict(study.cross_correlation),
        "residuals": _residuals(study),
        "outliers": _outliers(study),
        "skipped": study.skipped,
    }
    return {name: _plain(part) for name, part in figures.items()}


def histogram(values: Floats) -> tuple[Integers, Floats]:
    """Counts and the edges of their bins."""
    bins = min(_MOST_BINS, math.ceil(math.sqrt(len(values))))
    room = max(1e-9 * float(np.abs(values).max()), 1e-300)  # Bins need some width, even for a constant.
    return np.histogram(values, bins, (values.min() - room, values.max() + room))


def _stamp(study: Study, time: int) -> str | int:
    return to_datetime(time).isoformat() if study.options.dated else int(time) // SECOND


def _overview(study: Study) -> Figures:
    times, values, grid = study.sample_times, study.sample_values, study.even.grid
    if not len(times):
        return {"points": 0} | dict.fromkeys(("start", "end", "mean"))
    counts, edges = histogram(study.values)
    return {
        "points": len(times),
        "start": _stamp(study, times[0]),
        "end": _stamp(study, times[-1]),
        "mean": values.mean(),
        "std": values.std(ddof=1) if len(values) > 1 else None,
        "min": values.min(),
        "median": np.median(values),
        "max": values.max(),
        "step_seconds": grid.step / SECOND if study.options.dated and len(times) > 1 else None,
        "steps": len(study.values),
        "filled": (~study.observed).sum(),
        "left_out": study.even.left_out,
        "resampled": {"points": len(study.coarse.positions), "block": study.coarse.block}
        if study.coarse.block > 1
        else None,
        "window": study.window,
        "latest": {name: column[-1] for name, column in study.columns.items()},
        "histogram": {"counts": counts, "edges": edges},
    }


def _season(study: Study) -> Figures | None:
    if not study.season:
        return None
    figures: Figures = {"periods": study.season.periods, "candidates": [asdict(c) for c in study.season.candidates]}
    if not study.seasonality or not study.period:
        return figures
    classical, stl = study.seasonality.classical, study.seasonality.stl
    return figures | {
        "indices": classical.seasonal[: study.period],
        "classical": _strengths(classical),
        "stl": stl and _strengths(stl),
        "cycle": study.seasonality.cycle,
    }


def _strengths(parts: Decomposition) -> Figures:
    return {"trend_strength": parts.strength(parts.trend), "season_strength": parts.strength(parts.seasonal)}


def _trend(study: Study) -> Figures | None:
    if not study.trend:
        return None
    fits = {
        name: {"coefficients": fit.coefficients, "rmse": fit.rmse, "r_squared": fit.r_squared}
        for name, fit in study.trend.fits.items()
    }
    knots = [_stamp(study, study.times[knot - 1]) for knot in study.trend.knots]
    return {"shape": study.trend.shape, "linear": study.trend.shape in ("none", "linear"), "fits": fits, "knots": knots}


def _stationarity(study: Study) -> list[Figures]:
    untested = dict.fromkeys(("adf_statistic", "adf_p", "kpss_statistic", "kpss_p", "stationary"))
    return [
        {"transform": one.name, "description": one.description, "points": len(one.values)}
        | (one.tests._asdict() | {"stationary": one.tests.stationary} if one.tests else untested)
        for one in study.transforms or []
    ]


def _residuals(study: Study) -> Figures | None:
    if not study.model or not (checks := study.residual_checks):
        return None
    garch = checks.garch and {name: getattr(checks.garch, name) for name in ("omega", "alpha", "beta")}
    model = {"model": str(study.model.fit.order), "on_logs": study.model.logged, "std": study.model.residuals.std()}
    return model | vars(checks) | {"white": checks.white, "garch": garch}


def _outliers(study: Study) -> Figures:
    def point(position: int) -> Figures:
        return {"time": _stamp(study, study.times[position]), "value": study.values[position]}

    by_svm, by_arima = study.svm_outliers, study.arima_outliers
    return {
        "svm": None if by_svm is None else [point(position) for position in by_svm],
        "arima": by_arima
        and [point(one.position) | {"kind": one.kind, "size": one.size, "t": one.t_statistic} for one in by_arima],
    }


def _plain(part: Any) -> Any:
    """Python's own types, with None for what JSON can't hold."""
    if isinstance(part, np.ndarray | np.generic):
        return _plain(part.tolist())
    if isinstance(part, dict):
        return {name: _plain(item) for name, item in part.items()}
    if isinstance(part, list | tuple):
        return [_plain(item) for item in part]
    return None if isinstance(part, float) and not math.isfinite(part) else part
