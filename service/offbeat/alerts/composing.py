"""A thread's news as a message that stands alone."""

import json
import re
from collections import Counter
from collections.abc import Callable, Sequence
from typing import NamedTuple

from offbeat.alerts.grouping import DIGEST, traits_of
from offbeat.alerts.message import Alert, Message, Status
from offbeat.alerts.on_call import RESOLVED_BY_HAND
from offbeat.alerts.timing import FLAP_WINDOW, Step, Thread
from offbeat.alerts.wording import grafana_link, moment
from offbeat.selectors import METRIC_LABEL
from offbeat.settings import Settings
from offbeat.text import printable
from offbeat.units import DAY, HOUR, MINUTE, describe_duration

MOST_ALERTS = 1000

_MOST_LINES, _MOST_DIGEST_LINES = 5, 20
_MOST_SHARED = 6
# A label is named if this share of the series has it, so that a stray incident cannot hide it.
_MAJORITY = 0.8
_LATE_AFTER = 15 * MINUTE
_ENDINGS = {
    "recovered": "back to normal after {}",
    "new level": "settled at a new level after {}",
    "withdrawn": "withdrawn, as the data or its rule has changed",
    RESOLVED_BY_HAND: "closed by hand after {}",
}
_VERBS = {
    "spike": "rose",
    "drop": "dropped",
    "above max": "rose above the maximum",
    "below min": "fell below the minimum",
}

CountSeries = Callable[[dict[str, str]], int]


class Member(NamedTuple):
    """A row of offbeat.alerts with its incident."""

    first_incident_id: int
    incident_id: int
    series_id: int
    metric: str
    labels: dict[str, str]
    severity: str
    status: Status
    told: Status | None
    reopenings: int
    first_started_at: int
    origin: str
    kind: str
    summary: str
    started_at: int
    last_anomaly_at: int
    ended_at: int | None
    ending: str | None
    value: float | None
    expected: float | None
    lower: float | None
    upper: float | None
    forecast_until: int | None  # Of a warning ahead of time.
    root_metric: str | None

    @property
    def news(self) -> Status:
        """One that was over before anyone heard of it fires first, since receivers drop a lone resolution."""
        return self.status if self.told else "firing"


def compose(
    thread: Thread, step: Step, members: Sequence[Member], settings: Settings, count_series: CountSeries, now: int
) -> Message:
    """`members` come with the largest mover first."""
    firing = [member for member in members if member.news == "firing"]
    ended = [member for member in members if member.news == "resolved" and member.told == "firing"]
    alerts = [as_alert(member, member.news, settings, now) for member in (firing + ended)[:MOST_ALERTS]]
    left_out = len(firing) + len(ended) - len(alerts)
    if len(members) == 1:
        title, lines = alerts[0].text, []
    elif not firing:
        title, lines = f"Resolved: {_subject(members, None)}", _lines(alerts, ended, _MOST_LINES)
    else:
        title = alerts[0].text if len(firing) == 1 else _headline(firing, settings, count_series)
        title += _changes(step, firing, ended)
        lines = _lines(alerts, firing + ended, _MOST_DIGEST_LINES if thread.group_key == DIGEST else _MOST_LINES)
    if thread.group_key == DIGEST and step == "open":
        title = f"Digest, as this hour's budget of messages is spent: {title}"
    title = {"update": "Update: ", "remind": "Still open: "}.get(step, "") + printable(title)
    return Message(
        str(thread.id),
        "acknowledged" if step == "acknowledge" else "firing" if firing else "resolved",
        thread.severity,
        title,
        lines,
        alerts,
        is_first=thread.told is None,
        left_out=left_out,
    )


def as_alert(member: Member, status: Status, settings: Settings, now: int) -> Alert:
    facts = {name: getattr(member, name) for name in ("incident_id", "kind", "value", "expected", "lower", "upper")}
    return Alert(
        status,
        member.severity,
        member.origin,
        member.first_incident_id,
        member.series_id,
        member.metric,
        member.labels,
        printable(_sentence(member, status, now)),
        f"{settings.link_base}/incidents/{member.incident_id}",
        member.first_started_at,
        member.ended_at,
        {name: str(fact) for name, fact in facts.items() if fact is not None},
        _grafana_link(member, settings, now),
    )


def _sentence(member: Member, status: Status, now: int) -> str:
    outcome = _outcome(member)
    if status == "resolved":
        flaps = f", the last of {member.reopenings + 1} times" if member.reopenings else ""
        return f"Resolved, {outcome or 'for now'}{flaps}: {member.summary}"
    if member.reopenings and member.status == "firing":
        return f"{member.summary}. Flapping: it stays open until it has been calm for {describe_duration(FLAP_WINDOW)}"
    if outcome:
        return f"{member.summary}. Already over: {outcome}"
    if member.told is None and member.origin == "detector" and now - member.last_anomaly_at > _LATE_AFTER:
        age = describe_duration(now - member.last_anomaly_at)
        return f"{member.summary}. Reported late: its last anomaly is {age} old"
    return member.summary


def _outcome(member: Member) -> str | None:
    if member.ended_at is None:
        return None
    ending, lasted = member.ending or "over", describe_duration(max(member.ended_at - member.started_at, 0))
    return _ENDINGS[ending].format(lasted) if ending in _ENDINGS else f"{ending} after {lasted}"


def _grafana_link(member: Member, settings: Settings, now: int) -> str | None:
    until = max((member.ended_at or now) + HOUR, member.forecast_until or 0)
    since = member.first_started_at - max(DAY, until - (member.ended_at or now))
    return grafana_link(settings.grafana_url, member.series_id, since, until)


def _headline(firing: Sequence[Member], settings: Settings, count_series: CountSeries) -> str:
    kinds = {member.kind for member in firing}
    verb = _VERBS.get(firing[0].kind, "turned unusual") if len(kinds) == 1 else "turned unusual"
    if all(member.origin != "detector" for member in firing):
        verb = f"raised an alert ({', '.join(sorted(kinds))})"
    zone = settings.policy_for(firing[0].metric, firing[0].labels, firing[0].root_metric).rule.timezone
    return f"{_subject(firing, count_series)} {verb}, starting {moment(min(m.first_started_at for m in firing), zone)}"


def _changes(step: Step, firing: Sequence[Member], ended: Sequence[Member]) -> str:
    counts = {"new": sum(member.told != "firing" for member in firing), "resolved": len(ended)}
    return f" ({', '.join(f'{n:,} {word}' for word, n in counts.items() if n)})" if step == "update" else ""


def _subject(members: Sequence[Member], count_series: CountSeries | None) -> str:
    """For example: latency: 37 of 40 series with region=eu."""
    series = {member.series_id: traits_of(member.metric, member.labels) for member in members}
    shared, sharing = _shared(list(series.values()))
    total = f" of {max(count_series(shared), sharing):,}" if count_series and shared else ""
    metric = shared.pop(METRIC_LABEL, None)
    labels = ", ".join(f"{_plain(label)}={_plain(value)}" for label, value in sorted(shared.items()))
    strays = len(series) - sharing
    subject = f"{sharing:,}{total} series{f' with {labels}' if labels else ''}"
    others = f" and {strays:,} other{'s' * (strays > 1)}" if strays else ""
    return f"{_plain(metric)}: {subject}{others}" if metric is not None else subject + others


def _shared(series: list[list[tuple[str, str]]]) -> tuple[dict[str, str], int]:
    """The traits that nearly all have, and how many have every one of them."""
    shared, least = {}, _MAJORITY * len(series)
    for trait, _ in Counter(trait for traits in series for trait in traits).most_common(_MOST_SHARED):
        if len(having := [traits for traits in series if trait in traits]) >= least:
            shared[trait[0]], series = trait[1], having
    return shared, len(series)


def _plain(text: str) -> str:
    return text if re.fullmatch(r"[\w.:/-]+", text) else json.dumps(text, ensure_ascii=False)


def _lines(alerts: Sequence[Alert], members: Sequence[Member], most: int) -> list[str]:
    lines = [alert.text for alert in alerts[:most]]
    if rest := members[most:]:
        metrics = Counter(member.metric for member in rest)
        counts = ", ".join(f"{_plain(metric)} ({count:,})" for metric, count in metrics.most_common(_MOST_LINES))
        among = f", among them {counts}" if len(metrics) > 1 else ""
        lines.append(printable(f"and {len(rest):,} more{among}; `offbeat incidents` lists them"))
    return lines
