"""Fits a series' profile from its day summaries: seasons, noise, the kind of level, and the OneClassSVM."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.signal import lfilter

from offbeat.analysis.arrays import Floats
from offbeat.analysis.ranks import capped_sizes, median
from offbeat.analysis.stationarity import Stationarity, check_stationarity
from offbeat.analysis.svm import fit_boundary
from offbeat.detect.decompose import Decomposition, Season, decompose
from offbeat.detect.model import MAX_SUPPORT_VECTORS, NOISE_BINS, PROFILE
from offbeat.detect.packing import pack
from offbeat.detect.seasons import CYCLE, DAILY, DAILY_SPLIT, MONTHLY, WEEKLY, YEARLY
from offbeat.detect.tails import GLITCH
from offbeat.detect.views import LEAST_TEXTURE, MEDIUM, SETTLED, SVM_GAMMA, VOLATILE
from offbeat.rules import Rule
from offbeat.units import DAY, SECOND, WEEK, describe_duration

MIN_SLOTS = 6
TEST_POINTS = 500
SVM_POINTS = 400
NOISE_PRIOR_SAMPLES = 20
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


def learn(slots: NDArray[np.void], through: int, rule: Rule, described: bool = True) -> Fit:
    """A pure function of its arguments. A fit that fails says why, and its profile installs as a no-op.

    The profile is the same without `described`, which skips work that only the description needs.
    """
    profile, enough = _blank_profile(), len(slots) >= MIN_SLOTS
    try:
        with np.errstate(all="ignore"):
            description = _fill(profile, slots, rule, described) if enough else _describe(profile, [], None)
        if not all(np.isfinite(profile[name]).all() for name in ("unit", "slope", "noise", "error_scale")):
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


def _fill(profile: np.void, slots: NDArray[np.void], rule: Rule, described: bool) -> dict[str, Any]:
    slots = _without_glitch(slots)
    parts = decompose(slots, rule)
    _store_seasons(profile, parts.seasons)
    profile["rescaled"] = (parts.trend.scale != 1).any()
    adjusted = parts.trend.levels + parts.residual
    verdict = check_stationarity(adjusted[-TEST_POINTS:], "quick", verdict_only=not described)
    profile["stationary"] = verdict is not None and verdict.stationary
    profile["slope"] = 0.0 if profile["stationary"] else parts.trend.slope
    profile["level"] = median(adjusted[-max(DAY // parts.timeline.spacing, 5) :])
    errors = parts.residual + (slots["value"] - slots["mean"]) * parts.trend.scale
    swings = (slots["value"] - parts.trend.levels) * parts.trend.scale
    if parts.seasons:
        profile["unexplained"] = _unexplained(parts.timeline.local // DAY, errors, swings)
    hours = parts.timeline.local // (DAY // NOISE_BINS) - parts.timeline.local // DAY * NOISE_BINS
    profile["noise"] = _noise_by_hour(parts, hours, errors)
    errors /= profile["noise"][hours]
    profile["error_scale"] = capped_sizes(errors, 10).max() / 1.65
    _store_svm(profile, swings, errors)
    return _describe(profile, parts.seasons, verdict)


def _without_glitch(slots: NDArray[np.void]) -> NDArray[np.void]:
    """Leaves out a slot that lies a thousand times further from the middle than any other."""
    distances = np.abs(slots["mean"] - median(slots["mean"]))
    furthest = distances.argmax()
    size, distances[furthest] = distances[furthest], 0
    return np.delete(slots, furthest) if 0 < GLITCH * distances.max() < size else slots


def _unexplained(days: NDArray[np.int64], errors: Floats, swings: Floats) -> float:
    """The share of the spread that the seasons leave. A few far worse days were an outage or a step."""
    errors, swings, days = capped_sizes(errors, 200), capped_sizes(swings, 200), days - days.min()
    by_day = np.bincount(days, errors * errors)
    kept = np.ones(len(by_day), bool)
    if 14 <= len(by_day) <= len(errors) / 4:  # Sooner they may be a weekend, and in daily data the end of a month.
        kept = by_day <= 25 * np.sort(by_day)[-(len(by_day) // 4)]  # Weekends are more than a quarter.
    spread = np.linalg.norm(swings[kept[days]])
    return float(min(max(np.sqrt(by_day[kept].sum()) / spread, 1e-3), 1)) if spread else 1.0


def _store_seasons(profile: np.void, seasons: list[Season]) -> None:
    profile["season_count"] = len(seasons)
    profile["unit"] = np.max([np.abs(season.table).max() for season in seasons], initial=0.0) or 1.0
    profile["kinds"] = sum(1 << season.kind for season in seasons)
    start = 0
    for stored, season in zip(profile["seasons"], seasons, strict=False):
        for field in ("period", "shift", "bins", "kind", "coarse"):
            stored[field] = getattr(season, field)
        stored["start"] = start
        profile["table"][start : start + len(season.table)] = pack(season.table / profile["unit"])
        start += len(season.table)


def _noise_by_hour(parts: Decomposition, hours: NDArray[np.int64], errors: Floats) -> Floats:
    sizes = capped_sizes(errors - np.concatenate([errors[:1], errors[:-1]]), 50)
    if parts.timeline.span < 2 * DAY or not sizes.any():
        return np.ones(NOISE_BINS)

    cells = hours + (parts.timeline.local // DAY & 1) * NOISE_BINS
    totals = np.bincount(cells, sizes / sizes.sum() * len(sizes), 2 * NOISE_BINS).reshape(2, -1)
    counts = np.bincount(cells, minlength=2 * NOISE_BINS).reshape(2, -1)
    totals, counts = _pooled(totals), _pooled(counts)
    # Only as much of the pattern counts as odd and even days agree on.
    even, odd = np.log((totals + NOISE_PRIOR_SAMPLES) / (counts + NOISE_PRIOR_SAMPLES))
    both = (totals[0] + totals[1] + NOISE_PRIOR_SAMPLES) / (counts[0] + counts[1] + NOISE_PRIOR_SAMPLES)
    agreement = max(1 - np.var(odd - even) / (np.var(odd + even) + 1e-9), 0.0) ** 2
    noise: Floats = np.minimum(np.maximum(both**agreement, 0.4), 3)
    return noise


def _pooled(by_hour: NDArray[Any]) -> NDArray[Any]:
    """Each hour twice, and its neighbours once."""
    wrapped = np.concatenate([by_hour[:, -1:], by_hour, by_hour[:, :1]], axis=1)
    return np.asarray(wrapped[:, :-2] + 2 * by_hour + wrapped[:, 2:])


def _store_svm(profile: np.void, swings: Floats, errors: Floats) -> None:
    if len(errors) < MIN_SVM_POINTS:
        return
    chosen = np.linspace(0, len(errors) - 1, min(len(errors), SVM_POINTS)).astype(np.int64)
    changes = capped_sizes(errors - np.concatenate([errors[:1], errors[:-1]]), 200)
    volatility, settled = (_smoothed(changes - changes.mean(), span) + changes.mean() for span in (VOLATILE, SETTLED))
    texture = np.log(LEAST_TEXTURE + np.maximum(volatility[chosen], 0) / (np.abs(settled[chosen]) + 1e-150))
    points = np.array([_smoothed(swings, MEDIUM)[chosen], _smoothed(errors, MEDIUM)[chosen], texture]).T
    boundary = fit_boundary(points, SVM_GAMMA, MAX_SUPPORT_VECTORS)
    if boundary is not None:
        count = profile["support_vectors"] = len(boundary.vectors)
        profile["svm_centre"], profile["svm_scale"] = boundary.centre, boundary.scale
        profile["svm_vectors"][:, :count] = boundary.vectors.T
        profile["svm_log_weights"][:count] = np.log(boundary.weights)


def _smoothed(values: Floats, span: int) -> Floats:
    means: Floats = lfilter([1 / span], [1, 1 / span - 1], values)
    return means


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
