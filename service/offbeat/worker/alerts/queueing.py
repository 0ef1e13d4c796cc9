"""From threads to deliveries: wording each message that is due."""

import json
from collections import defaultdict
from functools import partial
from uuid import UUID

from offbeat.alerts.channels.alertmanager import RESEND_RESOLVED_FOR
from offbeat.alerts.composing import MOST_ALERTS, Member, as_alert, compose
from offbeat.alerts.grouping import DIGEST
from offbeat.alerts.message import Alert, Message, News
from offbeat.alerts.timing import FLAP_WINDOW, Spending, Step, Thread, next_step
from offbeat.selectors import METRIC_LABEL
from offbeat.settings import Settings
from offbeat.settings.alerting import channel_named
from offbeat.store.database import Transaction
from offbeat.units import FAR_FUTURE, FAR_PAST
from offbeat.worker.faults import Quarantine


def queue_due_messages(tx: Transaction, settings: Settings, now: int, quarantine: Quarantine, *, hurried: bool) -> None:
    tx.run("settle_flapping_alerts", now=now, window=FLAP_WINDOW)
    # Again and again, since one step can make the next due: an incident that is already over fires, then resolves.
    while _take_steps(tx, settings, now, quarantine, hurried):
        pass


def queue_resend(tx: Transaction, settings: Settings, channel: str, now: int) -> None:
    """All that Alertmanager has been told, since it forgets on a restart, and lets alerts expire."""
    latest: dict[tuple[int, str, str], Member] = {}
    # Two incidents of a series are one alert there, so an old one's end must not close a new one.
    members = _members(tx, channel, None, now - RESEND_RESOLVED_FOR)
    for member in sorted(members, key=lambda member: (member.told == "firing", member.started_at)):
        latest[member.series_id, member.origin, member.severity] = member
    alerts = [as_alert(member, member.told, settings, now) for member in latest.values() if member.told]
    _queue_each(tx, channel, None, alerts, now)


def _take_steps(tx: Transaction, settings: Settings, now: int, quarantine: Quarantine, hurried: bool) -> bool:
    spent = defaultdict(lambda: Spending(0, FAR_PAST), _read_spending(tx, now))
    has_stepped = False
    for thread in [Thread(*row) for row in tx.rows("list_live_threads", digest=DIGEST)]:
        if thread.group_key == DIGEST and has_stepped:
            continue  # It waits for the last pass, when all that overflows has been folded into it.
        purse = thread.channel, thread.severity
        step = next_step(thread, channel_named(settings.channels, thread.channel), spent[purse], now, hurried=hurried)
        if step == "fold":
            tx.run("fold_thread", id=thread.id, channel=thread.channel, severity=thread.severity, digest=DIGEST)
        elif step:
            tell = partial(_tell, tx, settings, thread, step, now)
            if not quarantine.run_within(tx, "the next message of thread {} can't be worded for now", thread.id, tell):
                continue
            spent[purse] = spent[purse]._replace(messages=spent[purse].messages + 1)
        has_stepped |= step is not None
    return has_stepped


def _read_spending(tx: Transaction, now: int) -> dict[tuple[str, str], Spending]:
    rows = tx.rows("read_spending", now=now, digest=DIGEST)
    return {(row.channel, row.severity): Spending(row.messages, row.last_digest_at) for row in rows}


def _tell(tx: Transaction, settings: Settings, thread: Thread, step: Step, now: int) -> None:
    news = _queue_news(tx, settings, thread, step, now)
    tx.run("mark_told", id=thread.id, news=news, opens=step == "open", now=now)


def _queue_news(tx: Transaction, settings: Settings, thread: Thread, step: Step, now: int) -> News:
    members = _members(tx, thread.channel, thread.id, FAR_FUTURE if step == "open" else thread.opened_at - 1)
    if channel_named(settings.channels, thread.channel).groups_by_itself:
        # Resolutions first: of two incidents of one series, the later must be the one that stands.
        changed = sorted((m for m in members if m.news != m.told), key=lambda member: member.news == "firing")
        _queue_each(tx, thread.channel, thread.id, [as_alert(m, m.news, settings, now) for m in changed], now)
        return "resolved" if step == "resolve" else "firing"
    message = compose(thread, step, members, settings, partial(_count_series, tx), now)
    _queue(tx, thread.channel, thread.id, str(thread.id), message, now)
    return message.news


def _members(tx: Transaction, channel: str, thread_id: UUID | None, told_after: int) -> list[Member]:
    rows = tx.rows("list_members", channel=channel, thread_id=thread_id, told_after=told_after)
    return [Member(*row) for row in rows]


def _count_series(tx: Transaction, traits: dict[str, str]) -> int:
    labels = {label: value for label, value in traits.items() if label != METRIC_LABEL}
    given = {"metric": traits.get(METRIC_LABEL), "label": next(iter(labels), None), "labels": json.dumps(labels)}
    return int(tx.row("count_series_with", **given).series)


def _queue_each(tx: Transaction, channel: str, thread_id: UUID | None, alerts: list[Alert], now: int) -> None:
    """Alertmanager knows a series by its labels and not by its thread, so all its messages keep to one lane."""
    for start in range(0, len(alerts), MOST_ALERTS):
        first, *rest = some = alerts[start : start + MOST_ALERTS]
        title = f"{first.text} (and {len(rest):,} more)" if rest else first.text
        _queue(
            tx,
            channel,
            thread_id,
            "",
            Message(str(thread_id or ""), first.status, first.severity, title, [], some),
            now,
        )


def _queue(tx: Transaction, channel: str, thread_id: UUID | None, lane: str, message: Message, now: int) -> None:
    tx.run("add_delivery", channel=channel, thread_id=thread_id, lane=lane, message=message.to_json(), now=now)
