"""Generated series to tune on: healthy ones that must stay silent, and others with faults that must be caught."""

from typing import NamedTuple

import numpy as np
from scipy.signal import lfilter

from offbeat.units import DAY, HOUR, MINUTE, SECOND

START = 1_767_225_600 * SECOND
# Spacing, samples, and how often each is drawn.
CADENCES = [
    (SECOND, 8000, 1),
    (15 * SECOND, 15_000, 1),
    (MINUTE, 20_000, 2),
    (5 * MINUTE, 11_000, 8),
    (15 * MINUTE, 3000, 1),
    (HOUR, 1000, 3),
    (DAY, 300, 2),
]
NOISES = ["normal", "normal", "correlated", "skewed", "skewed", "uniform", "rounded", "counts", "rare", "two-sided"]
NOISES += ["job", "switching"]
FAULTY_NOISES = ["normal", "normal", "normal", "correlated", "skewed", "rounded", "counts", "rare", "two-sided"]
CONTINUOUS = {"normal", "correlated", "skewed", "uniform", "two-sided"}
# Length in samples, what the noise is multiplied by, and what is added to it in σ.
SLIGHT_FAULTS = {"spike": (1, 0, 6.5), "shift": (30, 1, 3.5), "noisier": (36, 4, 0), "quieter": (48, 0.1, 0)}


class Labelled(NamedTuple):
    times: np.ndarray
    values: np.ndarray
    windows: list[tuple[int, int]]  # First and last row of each incident.
    judged_from: int = 0


def generate(seed: int, faulty: bool) -> Labelled:
    rng = np.random.default_rng([seed, faulty])
    shares = np.array([share for *_, share in CADENCES])
    step, count, _ = CADENCES[rng.choice(len(CADENCES), p=shares / shares.sum())]
    gaps = rng.integers(step // 10, 2 * step, count) if rng.random() < 0.1 else np.full(count, step)
    times = START + rng.integers(7 * 24) * HOUR + np.cumsum(gaps)
    kinds = FAULTY_NOISES if faulty else NOISES
    kind = kinds[seed % len(kinds)]
    mean, values = (
        _machine(rng, kind, times) if kind in ("job", "switching") else _noisy(rng, kind, _shape(rng, times, faulty))
    )
    windows = _add_faults(rng, values, mean, step, kind in CONTINUOUS) if faulty else []
    return Labelled(times, values, windows)


def generate_steady(seed: int) -> Labelled:
    """Six healthy weeks of the two kinds of noise that most often pass for a fault, at the commonest spacing."""
    rng = np.random.default_rng([seed, 2])
    times = START + 5 * MINUTE * np.arange(42 * 288)
    _, values = _noisy(rng, ("skewed", "correlated")[seed % 2], np.ones(len(times)))
    return Labelled(times, values, [], judged_from=10 * 288)


def generate_slight(seed: int, fault: str) -> Labelled:
    """Clean noise, bare or on a daily wave, that ends with the slightest fault of its kind that should be caught."""
    rng = np.random.default_rng([seed, 3])
    step, count = [(MINUTE, 9000), (5 * MINUTE, 5000), (15 * MINUTE, 2000), (HOUR, 800), (DAY, 300)][seed % 5]
    times = START + step * np.arange(int(count * rng.uniform(0.8, 1.6)))
    noise, sign = rng.normal(size=len(times)), rng.choice([-1, 1])
    length, factor, offset = SLIGHT_FAULTS[fault]
    noise[-length:] = factor * noise[-length:] + sign * offset
    wave = seed % 2 * 20 * np.cos(2 * np.pi * (times / DAY + rng.random()))
    first = len(times) - length
    return Labelled(times, 100 + wave + noise, [(first, len(times) - 1)], judged_from=first)


def generate_heavy(seed: int) -> Labelled:
    """Healthy noise with heavy tails."""
    rng = np.random.default_rng([seed, 4])
    step, count = [(MINUTE, 12_000), (5 * MINUTE, 8000), (5 * MINUTE, 8000), (HOUR, 1200)][seed % 4]
    values = (
        rng.standard_t(rng.uniform(3, 5), count),
        rng.lognormal(0, rng.uniform(0.6, 1), count),
        rng.exponential(1, count) * (rng.random(count) < rng.uniform(0.02, 0.2)),
    )[seed % 3]
    return Labelled(START + step * np.arange(count), values, [], judged_from=count // 3)


def _shape(rng: np.random.Generator, times: np.ndarray, faulty: bool) -> np.ndarray:
    """A level near 1, perhaps with seasons and growth."""
    days = times / DAY
    shape = np.ones(len(times))
    if rng.random() < (0.7 if faulty else 0.45):
        wave = np.cos(2 * np.pi * (days + rng.random()))
        shape += rng.uniform(0.1, 0.6) * (wave if rng.random() < 0.8 else np.tanh(6 * wave))
    if rng.random() < 0.15:
        shape *= 1 + rng.uniform(-0.3, 1) * np.linspace(0, 1, len(times)) * min((days[-1] - days[0]) / 40, 1)
    return shape


def _noisy(rng: np.random.Generator, kind: str, shape: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The mean, and values around it."""
    count, size = len(shape), 10 ** rng.uniform(-2, -1)
    normal = rng.normal(size=count)
    if kind in ("counts", "rare"):
        mean = shape * 10 ** (rng.uniform(0, 2) if kind == "counts" else rng.uniform(-1.7, -0.5))
        return mean, rng.poisson(mean).astype(float)
    if kind == "rounded":
        mean = 20 + rng.choice([0, rng.random()]) + 4 * (shape - 1)
        return mean, np.round(mean + rng.uniform(0.25, 0.8) * normal)
    if kind == "skewed":
        factor = np.exp(rng.uniform(0.3, 0.6) * normal) if rng.random() < 0.8 else rng.gamma(2, 0.5, count)
        return shape, shape * factor
    if kind == "correlated":
        memory = 1 - 10 ** rng.uniform(-1.7, -0.4)
        normal = lfilter([np.sqrt(1 - memory**2)], [1, -memory], normal)
    elif kind == "uniform":
        normal = rng.uniform(-2, 2, count)
    elif kind == "two-sided":
        normal = rng.logistic(0, 0.6, count)
    return shape, shape + size * normal * (shape if rng.random() < 0.5 else 1)


def _machine(rng: np.random.Generator, kind: str, times: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """A job that runs at roughly the same times each day, or something that is on, off or filling up by turns."""
    count = len(times)
    if kind == "job":
        spacing = int(np.clip(DAY * count // (times[-1] - times[0]) // rng.choice([1, 2, 4]), 6, 400))
        busy = np.zeros(count)
        starts = np.arange(spacing // 2, count - spacing, spacing)
        busy[starts + rng.integers(0, spacing // 10 + 2, len(starts))] = rng.uniform(0.85, 1.15, len(starts))
    else:
        lengths = rng.uniform(0.6, 1.4, count) * rng.uniform(5, 60)
        phase = np.interp(np.arange(count), np.cumsum(lengths) - lengths[0], np.arange(count)) % 1
        busy = phase if rng.random() < 0.5 else 1.0 * (phase < rng.uniform(0.2, 0.6))
    return np.ones(count), 1 + busy + rng.normal(0, 10 ** rng.uniform(-2.2, -1.2), count)


def _add_faults(
    rng: np.random.Generator, values: np.ndarray, mean: np.ndarray, step: int, continuous: bool
) -> list[tuple[int, int]]:
    """Each is sized by the widest swing that the healthy noise makes, so that anyone would call it a fault."""
    reach, day = np.abs(values - mean).max(), int(np.clip(DAY // step, 12, len(values) // 12))
    kinds = ["spike", "spike", "burst", "burst", "burst", "plateau", "huge", "step", "drift"]
    kinds += ["noisier", "stuck", "quieter"] * (continuous and day > 90)
    swing = mean - np.interp(np.arange(len(mean)), [0, len(mean)], [mean[:day].mean(), mean[-day:].mean()])
    kinds += ["no season"] * 3 * bool(continuous and np.abs(swing).max() > 2 * reach)
    windows, start = [], max(rng.integers(3 * day, 6 * day), 14)
    while start < len(values) - 3 * day:
        kind = rng.choice(kinds)
        length = {"spike": 1, "huge": 1, "burst": rng.integers(3, 13)}.get(kind, max(day // 4, 6))
        sign = rng.choice([-1, 1]) if continuous else 1
        rows = slice(start, start + length)
        if kind == "step":
            values[start:] += sign * reach * rng.uniform(2, 5)
            length = 3 * day // 2
        elif kind == "drift":
            length = 2 * day
            values[start:] += sign * reach * rng.uniform(3, 6) * np.minimum(np.arange(len(values) - start) / length, 1)
        elif kind == "no season":
            length = day * 4 // 5
            fade = np.sin(np.linspace(0, np.pi, length)) ** 0.5
            values[start : start + length] -= fade * swing[start : start + length]
        elif kind == "noisier":
            length = max(length, 60)
            values[start : start + length] += rng.normal(0, reach * rng.uniform(0.9, 1.5), length)
        elif kind == "quieter":
            rows = slice(start, start + (length := max(length, 60)))
            errors = values[rows] - mean[rows]
            values[rows] -= 0.97 * (errors - errors.mean())
        elif kind == "stuck":
            length = max(length, 60)
            values[start : start + length] = values[start]
        else:
            size = {"spike": rng.uniform(2.2, 4), "huge": 1e6}.get(kind, rng.uniform(1.6, 4))
            values[rows] += sign * reach * size
        windows.append((start, start + length + 5))
        start += length + rng.integers(3 * day // 2, 6 * day)
    return windows
