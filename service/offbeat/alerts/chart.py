"""The picture in an e-mail: a series and its band around an incident."""

import io
import logging
import threading
from collections.abc import Sequence
from typing import Any
from zoneinfo import ZoneInfo

import numpy as np

from offbeat.store.database import Transaction
from offbeat.units import DAY, HOUR, to_datetime

_POINTS_A_SIDE = 300
_INK, _BAND, _ALARM = "#1f3b57", "#cfe0f1", "#d1342f"

_drawing = threading.Lock()  # matplotlib is not safe across threads, and each channel has its own.


def read_chart_points(tx: Transaction, series_id: int, started_at: int) -> list[Any]:
    """With a row of None in each gap."""
    # Further back only for a slow series, so that a fast one's year is never unpacked.
    for reach in (6 * HOUR, 14 * DAY, 365 * DAY):
        span = tx.row("find_chart_span", series_id=series_id, at=started_at, reach=reach, most=_POINTS_A_SIDE)
        if span.earlier == _POINTS_A_SIDE:
            break
    if span.since is None:
        return []
    return tx.rows("read_chart_points", series_id=series_id, since=span.since, until=span.until)


def draw_chart(points: Sequence[Any], timezone: str) -> bytes:
    """As PNG. It holds no text of the user's, which the font might lack."""
    logging.getLogger("matplotlib").setLevel(logging.ERROR)  # It remarks on its font cache.
    from matplotlib.dates import AutoDateLocator, ConciseDateFormatter  # Slow to import.
    from matplotlib.figure import Figure

    zone, picture = ZoneInfo(timezone), io.BytesIO()
    times = np.array([to_datetime(point.time) for point in points])
    values, lower, upper, flags = np.array([point[1:] for point in points], float).T
    is_gap = np.pad(np.isnan(values), 1, constant_values=True)
    is_lone = is_gap[:-2] & is_gap[2:]  # No line reaches a sample between two gaps.
    with _drawing:
        figure = Figure(figsize=(7.2, 2.6), dpi=150, layout="constrained")
        axes = figure.subplots()
        axes.fill_between(times, lower, upper, color=_BAND, linewidth=0, label="expected")
        axes.plot(times, values, color=_INK, linewidth=1, label="value")
        axes.plot(times[is_lone], values[is_lone], ".", color=_INK, markersize=4)
        axes.plot(times[flags > 0], values[flags > 0], "o", color=_ALARM, markersize=4, label="anomaly")
        ticks = AutoDateLocator(zone)  # type: ignore[no-untyped-call]
        axes.xaxis.set_major_locator(ticks)
        axes.xaxis.set_major_formatter(ConciseDateFormatter(ticks, zone))  # type: ignore[no-untyped-call]
        axes.set_xlabel(timezone, fontsize=8)
        axes.tick_params(labelsize=8)
        axes.xaxis.get_offset_text().set_fontsize(8)
        axes.spines[["top", "right"]].set_visible(False)
        figure.legend(loc="outside upper left", ncols=3, frameon=False, fontsize=8)
        figure.savefig(picture, format="png")
    return picture.getvalue()
