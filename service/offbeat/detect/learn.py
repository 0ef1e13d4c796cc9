"""Fits a series' profile from its day summaries: seasons, noise, the kind of level, and the OneClassSVM."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.signal import lfilter

from offbeat.analysis.seasonal_profile import Floats
from offbeat.analysis.stationarity import Stationarity, check_stationarity
from offbeat.analysis.svm import fit_boundary
from offbeat.detect.decompose import Decomposition, Season, decompose
from offbeat.detect.model import MAX_SUPPORT_VECTORS, NOISE_BINS, PROFILE
from offbeat.detect.seasons import CYCLE, DAILY, DAILY_SPLIT, MONTHLY, WEEKLY, YEARLY
from offbeat.detect.views import SVM_GAMMA
from offbeat.rules import Rule
from offbeat.units import DAY, SECOND, WEEK, describe_duration

MIN_SLOTS = 6
TEST_POINTS = 500
SVM_POINTS = 400
MIN_SVM_POINTS = 48
SEASON_WORDS = {
    DAILY: "daily",
    DAILY_SPLIT: "weekday and weekend",
    WEEKLY: "weekly",
    MONTHLY: "monthly",
    YEARLY: "yearly",
}


class Fit(NamedTuple):
    profile: np.void
    through: int
    error: str | None
    description: dict[str, Any]


def learn(slots: NDArray[np.void], through: int, rule: Rule) -> Fit:
    """A pure function of its arguments. A fit that fails says why, and its profile installs as a no-op."""
    profile = _blank_profile()
    try:
        with np.errstate(all="ignore"):
            description = _fill(profile, slots, rule) if len(slots) >= MIN_SLOTS else _describe(profile, [], None)
        if not all(np.isfinite(profile[name]).all() for name in ("table", "unit", "slope", "noise", "unexplained")):
            raise ArithmeticError("the profile is not finite")
    except Exception as error:  # One series' odd history must not stop the others.
        blank = _blank_profile()
        return Fit(blank, through, f"{type(error).__name__}: {error}".splitlines()[0], _describe(blank, [], None))
    profile["fitted"] = True
    return Fit(profile, through, None, description)


def _blank_profile() -> np.void:
    profile: np.void = np.zeros(1, PROFILE)[0]
    profile["noise"] = profile["unit"] = profile["unexplained"] = 1
    return profile


def _fill(profile: np.void, slots: NDArray[np.void], rule: Rule) -> dict[str, Any]:
    parts = decompose(slots, rule)
    _store_seasons(profile, parts.seasons)
    verdict = check_stationarity((parts.trend + parts.residual)[-TEST_POINTS:], "quick")
    profile["stationary"] = verdict is not None and verdict.stationary
    profile["slope"] = 0.0 if profile["stationary"] else parts.slope
    errors = parts.residual + slots["value"] - slots["mean"]
    swings = slots["value"] - parts.trend
    if parts.seasons and (spread := np.quantile(np.abs(swings), 0.98)):
        profile["unexplained"] = np.clip(np.quantile(np.abs(errors), 0.98) / spread, 1e-3, 1)
    hours = parts.timeline.local % DAY * NOISE_BINS // DAY
    profile["noise"] = _noise_by_hour(parts, hours, errors)
    _store_svm(profile, swings, errors / profile["noise"][hours])
    return _describe(profile, parts.seasons, verdict)


def _store_seasons(profile: np.void, seasons: list[Season]) -> None:
    profile["season_count"] = len(seasons)
    profile["unit"] = max((np.abs(season.table).max() for season in seasons), default=0.0) or 1.0
    start = 0
    for stored, season in zip(profile["seasons"], seasons, strict=False):
        for field in ("period", "shift", "bins", "kind", "coarse"):
            stored[field] = getattr(season, field)
        stored["start"] = start
        profile["table"][start : start + len(season.table)] = season.table / profile["unit"]
        start += len(season.table)


def _noise_by_hour(parts: Decomposition, hours: NDArray[np.int64], errors: Floats) -> Floats:
    sizes = np.abs(np.diff(errors, prepend=errors[0]))
    sizes = np.minimum(sizes, np.quantile(sizes, 0.98))
    if parts.timeline.span < 2 * DAY or not sizes.any():
        return np.ones(NOISE_BINS)

    def pooled(totals: Floats) -> Floats:
        return 2 * totals + np.roll(totals, 1) + np.roll(totals, -1)

    prior = 40
    totals = pooled(np.bincount(hours, sizes / sizes.mean(), NOISE_BINS).astype(np.float64))
    counts = pooled(np.bincount(hours, minlength=NOISE_BINS).astype(np.float64))
    return np.clip((totals + prior) / (counts + prior), 0.4, 3)


def _store_svm(profile: np.void, swings: Floats, errors: Floats) -> None:
    if len(errors) < MIN_SVM_POINTS:
        return
    points = np.column_stack([swings, errors, lfilter([0.3], [1, -0.7], errors)])
    chosen = np.linspace(0, len(points) - 1, min(len(points), SVM_POINTS)).astype(np.int64)
    boundary = fit_boundary(points[chosen], SVM_GAMMA, MAX_SUPPORT_VECTORS)
    if boundary is not None:
        count = profile["support_vectors"] = len(boundary.vectors)
        profile["svm_centre"], profile["svm_scale"] = boundary.centre, boundary.scale
        profile["svm_vectors"][:count] = boundary.vectors
        profile["svm_log_weights"][:count] = np.log(boundary.weights)


def _describe(profile: np.void, seasons: list[Season], verdict: Stationarity | None) -> dict[str, Any]:
    words = [f"every {describe_duration(s.period)}" if s.kind == CYCLE else SEASON_WORDS[s.kind] for s in seasons]
    main = seasons[0] if seasons else None
    return {
        "season": ", ".join(words) or "none",
        "period_seconds": (WEEK if main.kind == DAILY_SPLIT else main.period) / SECOND if main else None,
        "adf_p": verdict.adf_p if verdict else None,
        "kpss_p": verdict.kpss_p if verdict else None,
        "stationary": verdict.stationary if verdict else None,
        "model": "steady level" if profile["stationary"] else "linear trend" if profile["slope"] else "moving level",
        "support_vectors": int(profile["support_vectors"]),
        "seasonal": main.table.tolist() if main else [],
    }
