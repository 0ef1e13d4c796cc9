"""Decisions about samples that follow from how they arrived."""

import numpy as np
from numpy.typing import NDArray

from offbeat.store.binary import Records

# A sample may lag this many of its series' steps and still count as live.
_STEPS_OF_SLACK = 3


def keep_latest(arrivals: Records) -> tuple[Records, Records]:
    """Sort by series and time, and let the latest arrival for each time win. Also returns what it replaced."""
    arrivals = arrivals[np.lexsort((arrivals["arrival"], arrivals["time"], arrivals["series_id"]))]
    repeated = _same_slot(arrivals)
    if not repeated.any():
        return arrivals, arrivals[:0]
    # An identical value changes nothing: the earlier arrival stands, and a retry cannot make history live.
    echo = np.append(False, repeated & (arrivals["value"][1:] == arrivals["value"][:-1]))
    arrivals = arrivals[~echo]
    overwritten = np.append(_same_slot(arrivals), False)
    return arrivals[~overwritten], arrivals[overwritten & ~np.isnan(arrivals["value"])]


def _same_slot(arrivals: Records) -> NDArray[np.bool_]:
    ids, times = arrivals["series_id"], arrivals["time"]
    same: NDArray[np.bool_] = (ids[1:] == ids[:-1]) & (times[1:] == times[:-1])
    return same


def are_live(arrivals: Records, created_at: int, step: int, notify_within: int) -> NDArray[np.bool_]:
    """Which samples of one series someone should hear about. How long they then waited for a worker is no matter."""
    slack = _STEPS_OF_SLACK * step
    in_time = arrivals["time"] + max(notify_within, slack) >= arrivals["received_at"]
    live: NDArray[np.bool_] = in_time & (arrivals["time"] + slack >= created_at) & ~arrivals["is_history"]
    return live
