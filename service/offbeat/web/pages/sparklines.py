"""Small charts for lists, as the paths of an SVG that is 1000 units each way."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from offbeat.runs import true_runs
from offbeat.store.database import Transaction
from offbeat.web.pages.points import Points, read_thinned
from offbeat.web.pages.windows import Window

_STRETCHES = 50
_SIZE = 1000


class Sparkline(NamedTuple):
    line: str = ""
    band: str = ""
    last: str = ""
    anomalies: str = ""
    last_value: float | None = None


def draw_sparklines(tx: Transaction, wanted: Sequence[tuple[int, Window]]) -> list[Sparkline]:
    found = read_thinned(tx, wanted, _STRETCHES)
    return [
        _draw(points, window) if len(points) else Sparkline() for points, (_, window) in zip(found, wanted, strict=True)
    ]


def _draw(points: Points, window: Window) -> Sparkline:
    # Halved, so that the distance between the largest floats is still one.
    value, lower, upper = (points[name] / 2 for name in ("value", "lower", "upper"))
    is_known, is_banded = np.isfinite(value), np.isfinite(lower) & np.isfinite(upper)
    levels = np.concatenate([value[is_known], lower[is_banded], upper[is_banded]])
    top, height = levels.max(), np.ptp(levels)
    x = (points["time"] - window.since) / max(window.length, 1) * _SIZE

    def corners(level: NDArray[np.float64], chosen: slice | NDArray[np.bool_]) -> list[str]:
        down = (top - level[chosen]) / height * _SIZE if height else np.full(len(level[chosen]), _SIZE / 2)
        return [f"{a:.0f},{b:.0f}" for a, b in zip(x[chosen].tolist(), down.tolist(), strict=True)]

    return Sparkline(
        line="".join(f"M{' '.join(corners(value, run))}h0" for run in _runs(is_known)),
        last=f"M{corners(value, slice(-1, None))[0]}h0",  # A stroke of no length is a dot.
        band="".join(f"M{' '.join(corners(lower, run) + corners(upper, run)[::-1])}z" for run in _runs(is_banded)),
        anomalies="".join(f"M{corner}h0" for corner in corners(value, points["anomaly"])),
        last_value=float(points["value"][-1]),
    )


def _runs(is_kept: NDArray[np.bool_]) -> list[slice]:
    return [slice(*ends) for ends in true_runs(is_kept)]
