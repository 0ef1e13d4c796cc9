"""One day of one series as a row of `offbeat.chunks`. The migration describes the format, and its SQL decodes it."""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from offbeat.runs import run_offsets
from offbeat.store import binary
from offbeat.store.binary import Records
from offbeat.store.records import RESULT_COLUMNS
from offbeat.units import DAY, HOUR, day_start

_BAND_SHARE = 0.001
_SCORE_QUANTUM = 2.0**-10
_UNKNOWN_CODE = -32768


class _Column(NamedTuple):
    fields: list[bytes | None]  # Base, quantum, codes and exact.
    codes: NDArray[np.int64] | int = 0


def encode_chunk(points: Records) -> bytes:
    times = points["time"]
    step = int(np.gcd.reduce(np.diff(times))) or 1
    skips = (times - times[0]) // step - np.arange(len(times))
    return binary.encode_row(
        binary.int8(points["series_id"][0]),
        binary.timestamp(day_start(times[0])),
        binary.timestamp(times[0]),
        binary.int4(len(times)),
        binary.int8(step),
        binary.array(skips) if skips.any() else None,
        binary.array(points["value"]),
        binary.array(points["reason"]) if points["reason"].any() else None,
        *_results(points),
        *_rollups(points),
    )


def _results(points: Records) -> list[bytes | None]:
    with np.errstate(all="ignore"):
        widths = points["upper"] - points["lower"]
        banded = ~np.isnan(widths)
        quantum = _power_of_two_below(_BAND_SHARE * widths[banded].min()) if banded.any() else math.nan

        def rounded(name: str, anchor: NDArray[np.int64] | int = 0) -> _Column:
            # Without a band, nothing says how much rounding is harmless.
            allowed = quantum if np.isnan(points[name][~banded]).all() else math.nan
            return _column(points[name], np.rint(points[name] / allowed) - anchor, allowed, _planes)

        columns = {name: rounded(name) for name in ("expected", "cma", "ema", "trend")}
        # These move with the forecast, so what is left of them compresses well.
        columns |= {name: rounded(name, columns["expected"].codes) for name in ("lower", "upper")}
        columns["seasonal"] = rounded("seasonal", columns["expected"].codes - columns["trend"].codes)
        # Upward, so that a score is above 1 after rounding exactly if it was before.
        columns["score"] = _column(
            points["score"], np.ceil(points["score"] / _SCORE_QUANTUM), _SCORE_QUANTUM, binary.array
        )
    return [field for name in RESULT_COLUMNS for field in columns[name].fields]


def _power_of_two_below(number: float) -> float:
    """Multiples of a power of two are exact, so zero stays zero and SQL decodes just what was meant."""
    return math.ldexp(0.5, math.frexp(number)[1]) if 0 < number < 1e290 else math.nan


def _column(
    exact: NDArray[np.float64],
    multiples: NDArray[np.float64],
    quantum: float,
    pack: Callable[[NDArray[np.int16]], bytes],
) -> _Column:
    known = ~np.isnan(exact)
    if not known.any():
        return _Column([None] * 4)
    low, high = multiples[known].min(), multiples[known].max()
    if not (high - low < 2**16 - 2 and max(-low, high) < 2**52):
        return _Column([None, None, None, binary.array(exact)])
    middle = np.floor((low + high) / 2)
    codes = np.where(known, multiples - middle, _UNKNOWN_CODE).astype(np.int16)
    return _Column([binary.float8(middle * quantum), binary.float8(quantum), pack(codes), None], codes.astype(np.int64))


def _planes(codes: NDArray[np.int16]) -> bytes:
    return (codes.astype(np.int32) - _UNKNOWN_CODE).astype(">u2").view(np.uint8).reshape(-1, 2).T.tobytes()


def _rollups(points: Records) -> list[bytes]:
    hours = (points["time"] % DAY // HOUR).astype(np.int16)
    starts = run_offsets(hours)[:-1]
    extremes = ((np.fmin, "value"), (np.fmax, "value"), (np.fmin, "lower"), (np.fmax, "upper"), (np.fmax, "score"))
    return [
        binary.array(hours[starts]),
        *(binary.array(pick.reduceat(points[name], starts)) for pick, name in extremes),
    ]
