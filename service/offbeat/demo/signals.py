"""Made-up series. Each is a function of time, so a demo that is stopped and started again goes on where it was."""

import zlib
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy.special import ndtri

from offbeat.units import DAY, HOUR, MINUTE, SECOND, WEEK

Times = NDArray[np.int64]
Values = NDArray[np.float64]

_A_MONDAY = 4 * DAY


@dataclass(frozen=True)
class Fault:
    start: int  # From the start of the demo; negative in its history.
    length: int
    factor: float
    every: int = 100 * 365 * DAY


@dataclass(frozen=True)
class Signal:
    metric: str
    labels: dict[str, str]
    step: int
    history: int
    shape: Callable[[Times, Values], Values]  # Of the times, and standard normal noise.
    decimals: int
    faults: tuple[Fault, ...] = ()

    def history_starts(self, now: int) -> int:
        """Weeks of it start on a Monday: a series that meets a weekend before its working days raises false alerts."""
        start = now - self.history
        return start - (start - _A_MONDAY) % WEEK if self.history >= WEEK else start

    def between(self, after: int, until: int, demo_start: int) -> tuple[Times, Values]:
        times = np.arange(after // self.step + 1, until // self.step + 1) * self.step
        values = self.shape(times, _noise(times, zlib.crc32(repr((self.metric, self.labels)).encode())))
        for fault in self.faults:
            elapsed = times - demo_start - fault.start
            values[(elapsed >= 0) & (elapsed % fault.every < fault.length)] *= fault.factor
        return times, np.round(values, self.decimals)


def _noise(times: Times, seed: int) -> Values:
    """A hash of the time (SplitMix64's finaliser) in place of a generator, which would have to start at the start."""
    bits = times.astype(np.uint64) + np.uint64(seed)
    for shift, factor in ((30, 0xBF58476D1CE4E5B9), (27, 0x94D049BB133111EB)):
        bits = (bits ^ (bits >> np.uint64(shift))) * np.uint64(factor)
    normal: Values = ndtri(((bits >> np.uint64(12)) + 0.5) / 2.0**52)
    return normal


def _daytime(times: Times, peak_hour: int) -> Values:
    share: Values = (1 + np.cos(2 * np.pi * (times - peak_hour * HOUR) / DAY)) / 2
    return share


def _orders(peak_hour: int, size: float) -> Callable[[Times, Values], Values]:
    """With a peak near noon, a weekend begins and ends in the quiet of the night, and not with a jump."""

    def shape(times: Times, noise: Values) -> Values:
        is_weekend = (times - _A_MONDAY) % WEEK >= 5 * DAY
        rate = size * (0.3 + _daytime(times, peak_hour) * np.where(is_weekend, 0.4, 1.0))
        return rate + np.sqrt(rate) * noise

    return shape


def _latency(times: Times, noise: Values) -> Values:
    return (40 + 12 * _daytime(times, 15)) * np.exp(0.05 * noise)


def _temperature(times: Times, noise: Values) -> Values:
    return 20 + 2 * _daytime(times, 14) + 0.12 * noise


def _checkouts(times: Times, noise: Values) -> Values:
    return 120 + 4 * noise


LIVE_OUTAGE = Fault(10 * SECOND, 30 * SECOND, 0.1, every=HOUR)

SIGNALS = (
    Signal("demo_checkouts", {}, 2 * SECOND, 2 * DAY, _checkouts, 0, (LIVE_OUTAGE,)),
    Signal("demo_orders", {"country": "DE"}, 5 * MINUTE, 3 * WEEK, _orders(12, 400), 0, (Fault(-3 * DAY, HOUR, 0.05),)),
    Signal("demo_orders", {"country": "GB"}, 5 * MINUTE, 3 * WEEK, _orders(13, 900), 0),
    Signal("demo_latency_ms", {"host": "a"}, MINUTE, 2 * WEEK, _latency, 1, (Fault(-30 * HOUR, 20 * MINUTE, 3),)),
    Signal("demo_latency_ms", {"host": "b"}, MINUTE, 2 * WEEK, _latency, 1),
    Signal("demo_temperature", {"room": "lab"}, 10 * MINUTE, 3 * WEEK, _temperature, 1, (Fault(-WEEK, 5 * HOUR, 1.2),)),
)

RULES: tuple[dict[str, object], ...] = (
    {"match": '{__name__=~"demo_(orders|latency_ms|temperature)"}', "forecast": "24h"},
    {"match": "demo_checkouts", "forecast": "1h"},
    {"match": "demo_co2_ppm", "forecast": "1095d"},
)
