"""Incidents for limits that a forecast crosses."""

import math
from typing import Any

from offbeat.alerts.wording import moment, number
from offbeat.detect.records import Ending
from offbeat.selectors import series_name
from offbeat.store.database import Transaction
from offbeat.store.incidents import Raised, end_incidents, raise_incidents, withdraw_incidents
from offbeat.units import DAY, HOUR, MINUTE, describe_duration
from offbeat.worker.forecasts.outlook import SLACK, Crossing, Outlook
from offbeat.worker.forecasts.wanted import Wanted

ORIGIN = "forecast"


def update_warning(tx: Transaction, wanted: Wanted, outlook: Outlook | None, stored: Any) -> None:
    """`stored` is a row of `read_forecast_warning`. A forecast that failed changes nothing, unless the rule has."""
    crossing = outlook.crossing(SLACK * wanted.within) if outlook and wanted.within else None
    if not stored.is_in_force:
        if outlook and crossing and outlook.calls_for_warning(wanted.within):
            _warn(tx, wanted, outlook, crossing, stored)
    elif outlook and wanted.within and (crossing or outlook.is_at_limit):
        _warn(tx, wanted, outlook, crossing, stored)
    elif stored.basis != wanted.basis:
        withdraw_incidents(tx, ORIGIN, [wanted.series.id])
    elif outlook and outlook.through - stored.crossed_at >= outlook.calm_needed(wanted.within):
        end_incidents(tx, ORIGIN, {wanted.series.id: outlook.through}, Ending.RECOVERED.words)


def _warn(tx: Transaction, wanted: Wanted, outlook: Outlook, crossing: Crossing | None, stored: Any) -> None:
    summary = _describe(wanted, outlook, crossing, stored.now) if crossing else stored.summary
    warning = Raised(
        wanted.series.id, ORIGIN, outlook.through, outlook.through, summary, float(outlook.past.values[-1])
    )
    # What old samples foretold of a time now past is recorded in silence.
    raise_incidents(tx, ORIGIN, [warning], reword=True, tell=crossing is not None and crossing.time > stored.now)


def _describe(wanted: Wanted, outlook: Outlook, crossing: Crossing, now: int) -> str:
    """For example: disk_used will pass 100 in about 31 h, around 2026-03-03 21:00 CET; it is at 84.5."""
    lead = crossing.time - (now if crossing.time > now else outlook.through)
    grain = HOUR if lead > DAY // 2 else MINUTE
    when = moment((crossing.time + grain // 2) // grain * grain, outlook.rule.timezone)
    value = float(outlook.past.values[-1])
    return (
        f"{series_name(wanted.series.metric, wanted.series.labels)} will {'pass' if crossing.is_rise else 'fall to'}"
        f" {number(crossing.limit, math.ulp(crossing.limit))} in about {describe_duration(lead)}, around {when};"
        f" it is at {number(value, abs(crossing.limit - value) / 10)}"
    )
