"""Which incidents make one message."""

import json
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple
from uuid import UUID, uuid4

from offbeat.selectors import METRIC_LABEL
from offbeat.units import HOUR, MINUTE

DIGEST = "digest"
JOINABLE_FOR = 5 * MINUTE

# In data time, where hourly series that fail together may be caught a sample apart.
_TOGETHER = HOUR
# More incidents than this at one moment are no coincidence, whatever their labels.
_COINCIDENCE = 3
_MOST_TRAITS = 200


class Newcomer(NamedTuple):
    incident_id: int
    metric: str
    labels: Mapping[str, str]
    started_at: int


class Group(NamedTuple):
    """Only incidents with the same one can share a thread."""

    channel: str
    severity: str
    key: str


@dataclass
class Seat:
    """A thread that takes more alerts."""

    id: UUID
    traits: list[str]
    started_at: int
    opened_at: int


def traits_of(metric: str, labels: Mapping[str, str]) -> list[tuple[str, str]]:
    return [(METRIC_LABEL, metric), *sorted(pair for pair in labels.items() if pair[0] != METRIC_LABEL)]


def group_key(origin: str, group_by: Sequence[str], metric: str, labels: Mapping[str, str]) -> str:
    """A series with none of the labels to group by is grouped like any other, by when it starts.

    >>> print(group_key("detector", ["device"], "heat", {"device": "7"}), group_key("detector", ["device"], "heat", {}))
    {"device": "7"} detector
    """
    chosen = {label: value for label, value in traits_of(metric, labels) if label in group_by}
    return json.dumps(chosen) if chosen else origin


def seat(key: str, newcomers: Sequence[Newcomer], seats: list[Seat], now: int) -> dict[int, UUID]:
    """The thread for each incident of one group. New threads are appended to `seats`."""
    by_labels = key.startswith("{")
    places: dict[int, UUID] = {}
    for party in [newcomers] if by_labels else _parties(newcomers):
        counts = Counter("=".join(trait) for one in party for trait in traits_of(one.metric, one.labels))
        start = min(one.started_at for one in party)
        related = (
            seat
            for seat in seats
            if now - seat.opened_at < JOINABLE_FOR
            and abs(start - seat.started_at) <= _TOGETHER
            and not counts.keys().isdisjoint(seat.traits)
        )
        if (found := next(iter(seats) if by_labels else related, None)) is None:
            found = Seat(uuid4(), [trait for trait, _ in counts.most_common(_MOST_TRAITS)], start, now)
            seats.append(found)
        places |= {one.incident_id: found.id for one in party}
    return places


def _parties(newcomers: Sequence[Newcomer]) -> Iterator[Sequence[Newcomer]]:
    waves: list[list[Newcomer]] = []
    for one in sorted(newcomers, key=lambda one: one.started_at):
        if not waves or one.started_at - waves[-1][0].started_at > _TOGETHER:
            waves.append([])
        waves[-1].append(one)
    for wave in waves:
        yield from [wave] if len(wave) > _COINCIDENCE else ([one] for one in wave)
