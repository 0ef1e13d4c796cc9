"""One day of one series as a row of `offbeat.chunks`. The migration describes the format, and its SQL decodes it."""

import math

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
    fields: list[bytes | None] = []
    with np.errstate(all="ignore"):
        widths = points["upper"] - points["lower"]
        banded = ~np.isnan(widths)
        quantum = _power_of_two_below(_BAND_SHARE * widths[banded].min()) if banded.any() else math.nan
        for name in RESULT_COLUMNS:
            column = points[name]
            if name == "score":
                # Upward, so that a score is above 1 after rounding exactly if it was before.
                fields += _column(column, np.ceil(column / _SCORE_QUANTUM), _SCORE_QUANTUM)
            else:
                # Without a band, nothing says how much rounding is harmless.
                allowed = quantum if np.isnan(column[~banded]).all() else math.nan
                fields += _column(column, np.rint(column / allowed), allowed)
    return fields


def _power_of_two_below(number: float) -> float:
    """Multiples of a power of two are exact, so zero stays zero and SQL decodes just what was meant."""
    return math.ldexp(0.5, math.frexp(number)[1]) if 0 < number < 1e290 else math.nan


def _column(exact: NDArray[np.float64], multiples: NDArray[np.float64], quantum: float) -> list[bytes | None]:
    known = ~np.isnan(exact)
    if not known.any():
        return [None] * 4
    low, high = multiples[known].min(), multiples[known].max()
    if not (high - low < 2**16 - 2 and max(-low, high) < 2**52):
        return [None, None, None, binary.array(exact)]
    middle = np.floor((low + high) / 2)
    codes = np.where(known, multiples - middle, _UNKNOWN_CODE).astype(np.int16)
    return [binary.float8(middle * quantum), binary.float8(quantum), binary.array(codes), None]


def _rollups(points: Records) -> list[bytes]:
    hours = (points["time"] % DAY // HOUR).astype(np.int16)
    starts = run_offsets(hours)[:-1]
    extremes = ((np.fmin, "value"), (np.fmax, "value"), (np.fmin, "lower"), (np.fmax, "upper"), (np.fmax, "score"))
    return [
        binary.array(hours[starts]),
        *(binary.array(pick.reduceat(points[name], starts)) for pick, name in extremes),
    ]
