"""From the outbox to threads: who is told of each transition, and along with what."""

import json
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any
from uuid import UUID

from offbeat.alerts.grouping import Group, Newcomer, Seat, group_key, seat
from offbeat.alerts.message import Status
from offbeat.alerts.restless import find_held_back
from offbeat.alerts.silences import Silence, read_silences
from offbeat.alerts.timing import FLAP_WINDOW
from offbeat.settings import Settings
from offbeat.settings.alerting import LOG
from offbeat.store.database import Transaction
from offbeat.store.series import Series, read_series
from offbeat.worker.policies import policy_of

_AT_ONCE = 20_000
_SILENCED, _RESTLESS, _MUTED = "silenced", "restless", "notify = false"


@dataclass
class _Alert:
    """A row of offbeat.alerts, and what it takes to tell whether a new incident is the same trouble again."""

    channel: str
    series_id: int
    origin: str
    first_incident_id: int
    incident_id: int
    started_at: int
    closed_at: int
    thread_id: UUID | None = None
    reopenings: int = 0
    status: Status = "firing"
    calm_since: int | None = None

    def is_reopened_by(self, transition: Any, now: int) -> bool:
        if transition.incident_id in (self.first_incident_id, self.incident_id):
            return True
        if self.calm_since is None or self.origin != transition.origin:
            return False
        return max(now - self.calm_since, abs(transition.started_at - self.closed_at)) <= FLAP_WINDOW


def route_outbox(tx: Transaction, settings: Settings, now: int, *, review: bool) -> None:
    """With `review`, what is held back is looked at again."""
    while transitions := tx.rows("list_transitions", most=_AT_ONCE, review=review):
        _Routing(tx, settings, transitions, now).run()
        review = False


class _Routing:
    def __init__(self, tx: Transaction, settings: Settings, transitions: Sequence[Any], now: int) -> None:
        self._tx, self._settings, self._transitions, self._now = tx, settings, transitions, now
        self._catalogue = read_series(tx, {transition.series_id for transition in transitions})
        self._silences = read_silences(tx, min(now, *(transition.started_at for transition in transitions)))
        self._silences_now = [silence for silence in self._silences if silence.covers(now)]
        anomalies = {row.incident_id for row in transitions if row.status == "firing" and row.origin == "detector"}
        self._restless = find_held_back(tx, anomalies, now)
        self._alerts: dict[int, list[_Alert]] = defaultdict(list)
        ids = {"series_ids": list(self._catalogue), "incident_ids": [row.incident_id for row in transitions]}
        for row in tx.rows("list_recent_alerts", calm_after=now - FLAP_WINDOW, **ids):
            self._alerts[row.series_id].append(_Alert(*row))
        self._changed: dict[tuple[str, int], _Alert] = {}
        self._newcomers: dict[Group, list[Newcomer]] = defaultdict(list)

    def run(self) -> None:
        reasons: dict[int, str | None] = {}
        held: dict[int, int] = {}  # By incident, its transition that is held back.
        for transition in self._transitions:
            if transition.status == "resolved":
                held.pop(transition.incident_id, None)
                self._end(transition)
            else:
                reasons[transition.id] = self._begin(transition)
                if reasons[transition.id] in (_SILENCED, _RESTLESS):
                    held[transition.incident_id] = transition.id
        holding = set(held.values())
        ids = [row.id for row in self._transitions if not (row.held and row.id in holding)]
        self._tx.run("mark_routed", ids=ids, held=[i in holding for i in ids], reasons=[reasons.get(i) for i in ids])
        self._seat_newcomers()
        self._tx.run("save_alerts", rows=json.dumps([vars(alert) for alert in self._changed.values()], default=str))

    def _begin(self, transition: Any) -> str | None:
        """Returns why nobody is told, if so."""
        series = self._catalogue[transition.series_id]
        policy = policy_of(self._settings, series)
        alerting = policy.alerting
        if not alerting.notify:
            return _MUTED
        if self._is_silenced(transition, series):
            return _SILENCED
        if transition.incident_id in self._restless and not (alerting.severity == "critical" or policy.rule.has_limit):
            return _RESTLESS
        channels = [
            c for c in self._settings.channels if c.takes(alerting.severity) and series.is_selected_by(c.selector)
        ]
        for channel in channels or [LOG]:
            if not self._reopen(transition, channel.name):
                group_by = channel.group_by if alerting.group_by is None else alerting.group_by
                key = group_key(transition.origin, group_by, series.metric, series.labels)
                self._add(transition, series, Group(channel.name, alerting.severity, key))
        return None

    def _is_silenced(self, transition: Any, series: Series) -> bool:
        """By the clock, or because all that is known of the incident happened in silenced time."""
        if any(series.is_selected_by(silence.series) for silence in self._silences_now):
            return True
        # Other jobs' incidents are states that last, with no samples to date them.
        if transition.origin != "detector":
            return False
        own = [silence for silence in self._silences if series.is_selected_by(silence.series)]
        return _covered(own, transition.started_at) and _covered(own, transition.last_anomaly_at)

    def _reopen(self, transition: Any, channel: str) -> bool:
        known = [alert for alert in self._alerts[transition.series_id] if alert.channel == channel]
        # An incident that fires again belongs to its own alert, though a later one be near enough.
        known.sort(key=lambda alert: transition.incident_id in (alert.first_incident_id, alert.incident_id))
        alert = next((alert for alert in reversed(known) if alert.is_reopened_by(transition, self._now)), None)
        if alert:
            alert.reopenings += alert.calm_since is not None
            alert.incident_id, alert.closed_at = transition.incident_id, transition.closed_at
            alert.status, alert.calm_since = "firing", None
            self._changed[channel, alert.first_incident_id] = alert
        return alert is not None

    def _add(self, transition: Any, series: Series, group: Group) -> None:
        incident_id, start = transition.incident_id, transition.started_at
        alert = _Alert(
            group.channel, series.id, transition.origin, incident_id, incident_id, start, transition.closed_at
        )
        self._alerts[series.id].append(alert)
        self._changed[group.channel, incident_id] = alert
        self._newcomers[group].append(Newcomer(incident_id, series.metric, series.labels, start))

    def _end(self, transition: Any) -> None:
        """Whoever heard of it hears of its end, whatever the routes and silences say by now."""
        for alert in self._alerts[transition.series_id]:
            if alert.incident_id == transition.incident_id:
                alert.calm_since = self._now
                if transition.is_final or not alert.reopenings:
                    alert.status = "resolved"
                self._changed[alert.channel, alert.first_incident_id] = alert

    def _seat_newcomers(self) -> None:
        seats: dict[Group, list[Seat]] = defaultdict(list)
        for row in self._tx.rows("list_seats", keys=[group.key for group in self._newcomers]):
            seats[Group(*row[:3])].append(Seat(*row[3:]))
        opened = []
        for group, newcomers in self._newcomers.items():
            known = len(seats[group])
            for incident_id, thread_id in seat(group.key, newcomers, seats[group], self._now).items():
                self._changed[group.channel, incident_id].thread_id = thread_id
            opened += [group._asdict() | vars(new) for new in seats[group][known:]]
        self._tx.run("add_threads", rows=json.dumps(opened, default=str))


def _covered(silences: Sequence[Silence], micros: int) -> bool:
    return any(silence.covers(micros) for silence in silences)
