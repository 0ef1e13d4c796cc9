"""Turns a chart into the JSON that report.js draws."""

import base64
import html
import zlib
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import ArrayLike, NDArray

from offbeat.web.report.parts import Band, Bars, Boxes, Chart, Line, Points, Trace

_WHISKER_BOXES = 1.5
_LARGEST = 1e300  # Beyond this, the length of an axis overflows.


def chart_data(chart: Chart) -> dict[str, Any]:
    arrays: dict[str, int] = {}  # Traces often share their x, which is then stored once.

    def stored(numbers: NDArray[np.float64]) -> int:
        return arrays.setdefault(_packed(numbers), len(arrays))

    traces = []
    for trace in chart.traces:
        plain, numbers = _trace_data(trace, chart.timezone)
        about = {"kind": type(trace).__name__.lower(), "name": _as_text(trace.name), "colour": trace.colour}
        traces.append(about | plain | {"arrays": {key: stored(array) for key, array in numbers.items()}})
    ends = on_axis([end for span in chart.spans for end in span[:2]], chart.timezone).reshape(-1, 2).tolist()
    return {
        "traces": traces,
        "arrays": list(arrays),
        "spans": [[*pair, span.colour] for pair, span in zip(ends, chart.spans, strict=True)],
        "dated": chart.timezone is not None,
        "xTitle": _as_text(chart.x_title),
    }


def on_axis(x: ArrayLike, timezone: str | None) -> NDArray[np.float64]:
    """Times as milliseconds on the zone's clock, since the chart library knows no zones."""
    if timezone is None:
        return _floats(x)
    moments = pl.Series(np.asarray(x, np.int64)).cast(pl.Datetime("us", "UTC")).dt.convert_time_zone(timezone)
    return _floats(moments.dt.replace_time_zone(None).dt.epoch("us").to_numpy() / 1000)


def _trace_data(trace: Trace, timezone: str | None) -> tuple[dict[str, Any], dict[str, NDArray[np.float64]]]:
    match trace:
        case Line():
            return {"dashed": trace.dashed}, {"x": on_axis(trace.x, timezone), "y": _floats(trace.y)}
        case Band():
            return {}, {"x": on_axis(trace.x, timezone), "lower": _floats(trace.lower), "upper": _floats(trace.upper)}
        case Points():
            x = on_axis(trace.x, timezone)
            order = np.argsort(x, kind="stable")
            return {}, {"x": x[order], "y": _floats(trace.y)[order]}
        case Bars() if np.asarray(trace.x).dtype.kind in "UO":
            return {"names": [_as_text(str(name)) for name in np.asarray(trace.x)]}, {"y": _floats(trace.y)}
        case Bars():
            return {}, {"x": on_axis(trace.x, timezone), "y": _floats(trace.y)}
        case Boxes():
            boxes = np.array([_box(_floats(samples)) for samples in trace.groups.values()]).reshape(-1, 5)
            parts = dict(zip(("lowerfence", "q1", "median", "q3", "upperfence"), boxes.T, strict=True))
            return {"names": [_as_text(name) for name in trace.groups]}, parts


def _box(samples: NDArray[np.float64]) -> list[float]:
    """
    >>> _box(np.array([1.0, 2, 3, 4, 100]))
    [1.0, 2.0, 3.0, 4.0, 4.0]
    """
    finite = samples[np.isfinite(samples)]
    if not len(finite):
        return [np.nan] * 5
    low, median, high = np.quantile(finite, [0.25, 0.5, 0.75])
    reach = _WHISKER_BOXES * (high - low)
    near = finite[(finite >= low - reach) & (finite <= high + reach)]
    return [float(level) for level in (near.min(initial=low), low, median, high, near.max(initial=high))]


def _floats(numbers: ArrayLike) -> NDArray[np.float64]:
    return np.asarray(numbers, np.float64)


def _packed(numbers: NDArray[np.float64]) -> str:
    """All first bytes, then all second bytes and so on: neighbours share their high bytes, which then compress."""
    drawable = np.where(np.isfinite(numbers), numbers.clip(-_LARGEST, _LARGEST), np.nan)
    planes = drawable.astype("<f8").view(np.uint8).reshape(-1, 8).T
    return base64.b64encode(zlib.compress(planes.tobytes(), level=1)).decode()


def _as_text(text: str) -> str:
    """The chart library reads some HTML tags in any text that it is given."""
    return html.escape(text, quote=False)
