"""Incidents for limits that a forecast crosses."""

import math
from collections.abc import Sequence
from typing import Any

from offbeat.alerts.wording import moment, number
from offbeat.detect.records import Ending
from offbeat.selectors import series_name
from offbeat.store.database import Transaction
from offbeat.store.incidents import announce, announce_ends, end_incidents
from offbeat.units import DAY, HOUR, MINUTE, describe_duration
from offbeat.worker.forecasts.outlook import SLACK, Crossing, Outlook
from offbeat.worker.forecasts.wanted import Wanted

ORIGIN = "forecast"


def update_warning(tx: Transaction, wanted: Wanted, outlook: Outlook | None, stored: Any) -> None:
    """`stored` is a row of `read_forecast_warning`. A forecast that failed changes nothing, unless the rule has."""
    crossing = outlook.crossing(SLACK * wanted.within) if outlook and wanted.within else None
    if stored.id is None:
        if outlook and crossing and outlook.calls_for_warning(wanted.within):
            _open(tx, wanted, outlook, crossing, stored.now)
    elif outlook and wanted.within and (crossing or outlook.is_at_limit):
        _continue(tx, wanted, outlook, crossing, stored)
    elif stored.basis != wanted.basis:
        withdraw(tx, [stored] if stored.is_open else [])
        _remember(tx, wanted, None, None)
    elif outlook and outlook.through - stored.crossed_at >= outlook.calm_needed(wanted.within):
        end_incidents(tx, ORIGIN, {wanted.series.id: outlook.through}, Ending.RECOVERED.words)
        _remember(tx, wanted, None, None)


def withdraw(tx: Transaction, incidents: Sequence[Any]) -> None:
    if incidents:
        tx.run("withdraw_incidents", ids=[incident.id for incident in incidents])
        announce_ends(tx, incidents)


def _open(tx: Transaction, wanted: Wanted, outlook: Outlook, crossing: Crossing, now: int) -> None:
    details = {"summary": _describe(wanted, outlook, crossing, now), "value": float(outlook.past.values[-1])}
    if opened := tx.row("open_forecast_warning", series_id=wanted.series.id, through=outlook.through, **details):
        _remember(tx, wanted, opened.id, outlook.through)
        if crossing.time > now:  # What old samples foretold of a time now past is recorded in silence.
            announce(tx, [(opened.id, "firing")])


def _continue(tx: Transaction, wanted: Wanted, outlook: Outlook, crossing: Crossing | None, stored: Any) -> None:
    _remember(tx, wanted, stored.id, outlook.through)
    if stored.is_open:
        summary = _describe(wanted, outlook, crossing, stored.now) if crossing else None
        tx.run("continue_forecast_warning", id=stored.id, through=outlook.through, summary=summary)
        if crossing and crossing.time > stored.now and stored.told is None:
            announce(tx, [(stored.id, "firing")])


def _remember(tx: Transaction, wanted: Wanted, incident_id: int | None, crossed_at: int | None) -> None:
    tx.run("set_forecast_warning", series_id=wanted.series.id, id=incident_id, crossed_at=crossed_at)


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
