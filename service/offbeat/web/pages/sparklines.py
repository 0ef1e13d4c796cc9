"""Small charts for lists, as the paths of an SVG that is 1000 units each way."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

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
    banded = np.isfinite(points["lower"]) & np.isfinite(points["upper"])
    # Halved, so that the distance between the largest floats is still one.
    value, lower, upper = points["value"] / 2, points["lower"][banded] / 2, points["upper"][banded] / 2
    levels = np.concatenate([value, lower, upper])
    top, height = levels.max(), np.ptp(levels)
    x = (points["time"] - window.since) / max(window.length, 1) * _SIZE

    def corners(across: NDArray[np.float64], level: NDArray[np.float64]) -> list[str]:
        down = (top - level) / height * _SIZE if height else np.full(len(level), _SIZE / 2)
        return [f"{a:.0f},{b:.0f}" for a, b in zip(across.tolist(), down.tolist(), strict=True)]

    outline = corners(x[banded], lower) + corners(x[banded], upper)[::-1]
    return Sparkline(
        line=f"M{' '.join(corners(x, value))}",
        last=f"M{corners(x[-1:], value[-1:])[0]}h0",  # A stroke of no length is a dot.
        band=f"M{' '.join(outline)}z" if outline else "",
        anomalies="".join(f"M{corner}h0" for corner in corners(x[points["anomaly"]], value[points["anomaly"]])),
        last_value=float(points["value"][-1]),
    )
