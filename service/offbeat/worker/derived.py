"""Series that are made from others. Their samples enter the packed inbox, and are from there like any others."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from offbeat.settings import Policy
from offbeat.settings.shaping import Shaping
from offbeat.store.binary import Records
from offbeat.store.database import Transaction
from offbeat.store.packed import enqueue
from offbeat.store.records import SAMPLE
from offbeat.store.series import Series, find_or_create_derived
from offbeat.units import SECOND


def link_derived(tx: Transaction, sources: Sequence[tuple[Series, Policy]]) -> dict[int, int]:
    """The id of the series that each of these feeds, if it feeds one."""
    derived: dict[int, int] = {}
    bucketed = [(series, policy.shaping) for series, policy in sources if policy.shaping.makes_buckets]
    if members := [(series.id, _bucketed_name(series.metric, how), how.without) for series, how in bucketed]:
        derived = find_or_create_derived(tx, "buckets", members)
        tx.run("save_members", member_ids=list(derived), ids=list(derived.values()))
    if counters := [(series.id, f"{series.metric}:rate", ()) for series, policy in sources if policy.shaping.counter]:
        derived |= find_or_create_derived(tx, "rate", counters)
    return derived


def _bucketed_name(metric: str, shaping: Shaping) -> str:
    """
    >>> _bucketed_name("orders", Shaping(aggregate="count", step="1h"))
    'orders:count_1h'
    """
    return f"{metric}:{shaping.aggregate or shaping.merge}_{shaping.step}"


def derive_rates(tx: Transaction, rate_ids: NDArray[np.int64], readings: Records) -> None:
    """`readings` are ARRIVAL records by series and time. Each but the first of its series gives a rate a second."""
    paired = np.flatnonzero(rate_ids[:-1] == rate_ids[1:])
    earlier, later = readings[paired], readings[paired + 1]
    rates = np.empty(len(later), SAMPLE)
    rates["series_id"], rates["time"] = rate_ids[paired], later["time"]
    with np.errstate(over="ignore"):
        # A counter that went down was reset, and has counted up from zero since.
        increase = np.where(later["value"] < earlier["value"], later["value"], later["value"] - earlier["value"])
        rates["value"] = increase / ((later["time"] - earlier["time"]) / SECOND)
    for is_history in (True, False):
        if (chosen := np.isfinite(rates["value"]) & (later["is_history"] == is_history)).any():
            enqueue(tx, rates[chosen], int(later["received_at"][chosen].min()), is_history=is_history)


def mark_buckets(tx: Transaction, bucketed_ids: NDArray[np.int64], arrivals: Records) -> None:
    """Tell the series that are made of buckets how far back their members' news reaches."""
    for is_history in (True, False):
        if (chosen := (arrivals["is_history"] == is_history) & (bucketed_ids > 0)).any():
            ids, places = np.unique(bucketed_ids[chosen], return_inverse=True)
            since = np.full(len(ids), np.iinfo(np.int64).max)
            np.minimum.at(since, places, arrivals["time"][chosen])
            tx.run("mark_buckets", ids=ids.tolist(), since=since.tolist(), is_history=is_history)
