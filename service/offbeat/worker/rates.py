"""Derived series: the rate of a counter. It enters the packed inbox, and is from there a series like any other."""

import numpy as np

from offbeat.store.binary import Records
from offbeat.store.database import Transaction
from offbeat.store.inbox import enqueue
from offbeat.store.points import SAMPLE
from offbeat.units import SECOND


def derive_rates(tx: Transaction, readings: Records) -> None:
    """`readings` are ARRIVAL records by series and time. Each but the first of its series gives a rate a second."""
    earlier, later = readings[:-1], readings[1:]
    paired = earlier["series_id"] == later["series_id"]
    earlier, later = earlier[paired], later[paired]
    if not len(later):
        return
    rates = np.empty(len(later), SAMPLE)
    rates["time"] = later["time"]
    with np.errstate(over="ignore"):
        # A counter that went down was reset, and has counted up from zero since.
        increase = np.where(later["value"] < earlier["value"], later["value"], later["value"] - earlier["value"])
        rates["value"] = increase / ((later["time"] - earlier["time"]) / SECOND)
    counters, places = np.unique(later["series_id"], return_inverse=True)
    derived = dict(tx.rows("find_or_create_rates", ids=counters.tolist()))
    # No id: someone writes a series under the rate's name, and it is theirs.
    rates["series_id"] = np.array([derived.get(counter, 0) for counter in counters.tolist()])[places]
    usable = (rates["series_id"] > 0) & np.isfinite(rates["value"])
    for is_history in (True, False):
        if (chosen := usable & (later["is_history"] == is_history)).any():
            enqueue(tx, rates[chosen], int(later["received_at"][chosen].min()), is_history=is_history)
