"""A steady climb or fall that a series has lately begun: the disk that was flat for weeks and is filling now.

A forecast that is weighted by its record comes round to it only after days, since flat has always been right.
"""

import numpy as np

from offbeat.analysis.arrays import Floats
from offbeat.units import DAY
from offbeat.worker.forecasts.past import Past

_FEWEST_POINTS = 6
_RISE_OVER_NOISE = 8
_RISE_OVER_USUAL = 2
_USUAL = 0.97  # A quantile, so that a daily climb is usual, and last month's incident is not.


def find_ramp(past: Past) -> Past | None:
    """The longest straight stretch at the end that is steeper than the series is used to."""
    longest = min(len(past.times) // 3, int((past.times > past.times[0] + DAY).sum()))
    if longest < _FEWEST_POINTS:
        return None
    for size in np.unique(np.geomspace(_FEWEST_POINTS, longest, 40).astype(np.int64))[::-1]:
        ramp = Past(past.times[-size:], past.values[-size:])
        if (rise := _straight_rise(ramp)) and _is_unusual(rise, past.values[:-size], int(size)):
            return ramp
    return None


def _straight_rise(stretch: Past) -> float:
    """0 unless it keeps close to a line, and each third has about the slope of the whole, as a step does not."""
    places = (stretch.times - stretch.times[0]) / (stretch.times[-1] - stretch.times[0])
    rise, noise = _line(places, stretch.values)
    if abs(rise) <= _RISE_OVER_NOISE * noise:
        return 0.0
    thirds = zip(np.array_split(places, 3), np.array_split(stretch.values, 3), strict=True)
    return rise if all(0.5 < _line(*third)[0] / rise < 2 for third in thirds) else 0.0


def _line(places: Floats, values: Floats) -> tuple[float, float]:
    """Its slope, and the standard deviation round it."""
    places, values = places - places.mean(), values - values.mean()
    slope = float(places @ values / (places @ places))
    return slope, float((values - slope * places).std())


def _is_unusual(rise: float, before: Floats, size: int) -> bool:
    earlier_rises = np.sign(rise) * (before[size:] - before[:-size])
    return bool(abs(rise) > _RISE_OVER_USUAL * np.quantile(earlier_rises, _USUAL))
