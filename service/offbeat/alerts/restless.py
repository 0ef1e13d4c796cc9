"""Holding back the ordinary incidents of a sender that has some all the time.

Among a thousand series of one machine, one sets a record every few minutes. No band can know that, as each sees a
single series.
"""

from collections.abc import Collection

from offbeat.store.database import Transaction
from offbeat.units import DAY, MINUTE

_LIMITS = {
    # A sender is restless if, in the last hour, incidents began in this many of the minutes and of its series.
    "least_minutes": 6,
    "least_series": 10,
    "sampled_a_minute": 200,
    "calm_for": DAY,
    "lasting_for": 15 * MINUTE,
}


def find_held_back(tx: Transaction, incident_ids: Collection[int], now: int) -> set[int]:
    """Those of a restless sender, unless the series had been calm or the incident lasts. On its first day, all."""
    rows = tx.rows("list_restless_incidents", ids=list(incident_ids), now=now, **_LIMITS) if incident_ids else []
    return {row.id for row in rows}
