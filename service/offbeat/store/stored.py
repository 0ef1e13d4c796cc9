"""Stored series by selector, for the commands that study them."""

from collections.abc import Iterator

import numpy as np
from numpy.typing import NDArray
from sqlalchemy import Engine

from offbeat.selectors import Selector
from offbeat.store.database import transaction
from offbeat.store.points import read_samples
from offbeat.store.records import columns_of
from offbeat.store.series import list_series
from offbeat.units import FAR_FUTURE, FAR_PAST


def read_selected(
    engine: Engine, selector: Selector
) -> Iterator[tuple[str, dict[str, str], NDArray[np.int64], NDArray[np.float64]]]:
    """The metric, labels, times and values of each series that matches and has samples."""
    with transaction(engine) as tx:
        chosen = [s for s in list_series(tx, metric=selector.metric) if selector.matches(s.metric, s.labels)]
    for series in chosen:
        with transaction(engine) as tx:
            samples = read_samples(tx, [series.id], [FAR_PAST], [FAR_FUTURE])
        if len(samples):
            yield series.metric, series.labels, *columns_of(samples)
