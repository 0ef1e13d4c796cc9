"""The samples that a chart draws."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from offbeat.store.database import Transaction
from offbeat.web.pages.windows import Window

Points = NDArray[np.void]

_RESULTS = [(name, "f8") for name in ("value", "expected", "lower", "upper", "score")]
_PARTS = [(name, "f8") for name in ("cma", "ema", "trend", "seasonal")]
_POINT = np.dtype([("place", "i8"), ("time", "i8"), *_RESULTS, ("anomaly", "?"), *_PARTS])


def read_thinned(tx: Transaction, wanted: Sequence[tuple[int, Window]], stretches: int) -> list[Points]:
    """For each series and window, a few samples for each stretch. NaN is what is not known, or a gap."""
    rows = tx.rows(
        "page_points",
        ids=[series_id for series_id, _ in wanted],
        since=[window.since for _, window in wanted],
        until=[window.until for _, window in wanted],
        stretches=stretches,
    )
    points = np.array(rows, _POINT)
    return [points[points["place"] == place] for place in range(len(wanted))]
