"""When a thread has something to say."""

from typing import Literal, NamedTuple
from uuid import UUID

from offbeat.alerts.grouping import DIGEST
from offbeat.settings.alerting import Channel
from offbeat.units import HOUR, MINUTE, SECOND

FLAP_WINDOW = HOUR
DIGEST_EVERY = 15 * MINUTE

_FIRST_UPDATE = 30 * SECOND
_UPDATE_EVERY = 5 * MINUTE

Step = Literal["open", "fold", "update", "remind", "acknowledge", "resolve"]


class Thread(NamedTuple):
    id: UUID
    channel: str
    severity: str
    group_key: str
    told: str | None
    opened_at: int
    sent_at: int
    sent_count: int
    # Counts of its alerts.
    firing: int
    unacked: int
    untold: int
    newly_resolved: int


class Spending(NamedTuple):
    """Of one channel's budget for one severity, in the last hour."""

    messages: int
    last_digest_at: int


def next_step(thread: Thread, channel: Channel, spending: Spending, now: int, *, hurried: bool) -> Step | None:
    """`hurried` waits for nothing, since no later round will come."""
    is_sparing = channel.budget is not None and spending.messages >= channel.budget and not channel.groups_by_itself
    if thread.told in (None, "resolved"):
        if thread.group_key == DIGEST:
            return "open" if hurried or now - spending.last_digest_at >= DIGEST_EVERY else None
        return "fold" if is_sparing and thread.told is None else "open"
    if not thread.firing and not thread.untold:
        return "resolve"
    if channel.groups_by_itself:
        return "update" if thread.untold or thread.newly_resolved else None
    if thread.untold or (thread.newly_resolved and thread.unacked):
        return "update" if hurried or now >= _update_at(thread, is_sparing) else None
    if not thread.unacked:
        return "acknowledge" if channel.kind == "pagerduty" and thread.told == "firing" else None
    return "remind" if channel.repeat and not is_sparing and now - thread.sent_at >= channel.repeat else None


def _update_at(thread: Thread, is_sparing: bool) -> int:
    if is_sparing or thread.group_key == DIGEST:
        return thread.sent_at + DIGEST_EVERY
    if thread.sent_count == 1:
        return thread.sent_at + _FIRST_UPDATE
    if thread.sent_count == 2:
        return max(thread.opened_at + _UPDATE_EVERY, thread.sent_at + _FIRST_UPDATE)
    return thread.sent_at + _UPDATE_EVERY
