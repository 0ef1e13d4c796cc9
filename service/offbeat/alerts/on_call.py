"""What someone on call can see and do. The commands, the HTTP API and the pages all call these."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass, replace
from datetime import datetime
from zoneinfo import ZoneInfo

from offbeat.alerts.silences import Silence, parse_window, read_silences
from offbeat.errors import OffbeatError
from offbeat.rules import checked_timezone
from offbeat.selectors import parse_selector
from offbeat.store.database import Transaction
from offbeat.store.incidents import announce_ends
from offbeat.store.series import list_series, read_series
from offbeat.units import FAR_FUTURE, FAR_PAST, parse_duration, to_micros

RESOLVED_BY_HAND = "resolved by hand"

_YEARS = range(1900, 9000)


class NotFoundError(OffbeatError):
    """No incident or silence has that id."""


@dataclass(frozen=True)
class Incident:
    id: int
    series_id: int
    metric: str
    labels: dict[str, str]
    kind: str
    summary: str
    started_at: datetime
    ended_at: datetime | None
    ending: str | None
    value: float | None
    expected: float | None
    lower: float | None
    upper: float | None
    rank: float | None  # From 0 to 1, how much it resembles those that were called real.
    acked_at: datetime | None
    acked_by: str | None
    comment: str | None
    unsent_because: str | None  # "history", "young series", "restless", "silenced" or "notify = false"


@dataclass(frozen=True)
class NoisyMetric:
    metric: str
    incidents: int
    open: int
    series: int


def list_incidents(
    tx: Transaction, match: str | None = None, since: str | None = None, most: int | None = None
) -> list[Incident]:
    """The open ones, by rank and then newest first, and then those that ended within the duration `since`."""
    return [Incident(*row) for row in tx.rows("list_incidents", id=None, most=most, **_scope(tx, match, since))]


def noisiest_metrics(tx: Transaction, match: str | None, since: str | None, most: int) -> list[NoisyMetric]:
    return [NoisyMetric(*row) for row in tx.rows("count_incidents_by_metric", most=most, **_scope(tx, match, since))]


def read_incident(tx: Transaction, incident_id: int) -> Incident:
    row = 0 < incident_id < 2**63 and tx.row("list_incidents", id=incident_id, since=FAR_PAST, series_ids=None, most=1)
    if not row:
        raise NotFoundError(f"there is no incident {incident_id}")
    return Incident(*row)


def find_incidents(tx: Transaction, targets: Sequence[str]) -> list[int]:
    """Each target is an incident's id, or a selector that stands for the open incidents of its series."""
    found: list[Incident] = []
    for target in targets:
        if target.isascii() and target.isdigit() and len(target) < 30:
            found.append(read_incident(tx, int(target)))
        elif matching := list_incidents(tx, target):
            found += matching
        else:
            raise NotFoundError(f"no open incident matches {target!r}")
    return sorted({incident.id for incident in found})


def acknowledge(tx: Transaction, incident_ids: Sequence[int], by: str = "", comment: str = "") -> None:
    """Someone is on it: no reminder or update follows, but the resolution does."""
    _require_storable(by, comment)
    tx.run("acknowledge_incidents", ids=list(incident_ids), by=by, comment=comment)


def resolve(tx: Transaction, incident_ids: Sequence[int]) -> int:
    """Returns how many were still open."""
    closed = tx.rows("dismiss_incidents", ids=list(incident_ids), ending=RESOLVED_BY_HAND)
    announce_ends(tx, closed)
    return len(closed)


def add_silence(
    tx: Transaction,
    match: str,
    *,
    timezone: str,
    duration: str | None = None,
    starts_at: str | None = None,
    ends_at: str | None = None,
    every: str | None = None,
    by: str = "",
    comment: str = "",
) -> Silence:
    """Times are ISO 8601, in `timezone` unless they name an offset. With `every`, the end may be left out."""
    _require_storable(match, by, comment)
    parse_selector(match)
    timezone = checked_timezone(timezone)
    if every is not None:
        parse_window(every)
    if duration and ends_at:
        raise OffbeatError("give a silence a duration or an end, not both")
    if not (duration or ends_at or every):
        raise OffbeatError("a silence needs a duration, an end or a recurring window")
    start = _moment(starts_at, timezone) if starts_at else tx.now
    end = start + _duration(duration) if duration else _moment(ends_at, timezone) if ends_at else FAR_FUTURE
    if end <= start:
        raise OffbeatError("a silence must end after it starts")
    silence = Silence(0, match, start, end, every, timezone, comment, by)
    if start < tx.now:  # What has been learned since must be unlearned.
        covered = [series.id for series in list_series(tx) if series.is_selected_by(silence.series)]
        tx.run("ask_for_replay", ids=covered, since=start)
    return replace(silence, id=tx.row("add_silence", **asdict(silence)).id)


def list_silences(tx: Transaction) -> list[Silence]:
    """Those that have not ended."""
    return read_silences(tx, tx.now)


def end_silence(tx: Transaction, silence_id: int) -> None:
    if not tx.row("end_silence", id=silence_id):
        raise NotFoundError(f"there is no silence {silence_id}")


def _scope(tx: Transaction, match: str | None, since: str | None) -> dict[str, object]:
    ended_after = tx.now - _duration(since) if since else FAR_FUTURE
    if match is None:
        return {"since": ended_after, "series_ids": None}
    _require_storable(match)
    selector = parse_selector(match)
    rows = tx.rows("list_series_with_incidents", metric=selector.metric, since=ended_after)
    candidates = read_series(tx, [row.id for row in rows]).values()
    return {"since": ended_after, "series_ids": [s.id for s in candidates if s.is_selected_by(selector)]}


def _duration(text: str) -> int:
    try:
        return parse_duration(text)
    except ValueError as error:
        raise OffbeatError(f"{text!r}: {error}") from error


def _moment(text: str, timezone: str) -> int:
    try:
        moment = datetime.fromisoformat(text)
    except ValueError:
        moment = None
    if moment is None or moment.year not in _YEARS:
        raise OffbeatError(f'{text!r} is not a time such as "2026-03-02 14:00"')
    return to_micros(moment if moment.tzinfo else moment.replace(tzinfo=ZoneInfo(timezone)))


def _require_storable(*texts: str) -> None:
    if any(letter == "\0" or "\ud800" <= letter <= "\udfff" for text in texts for letter in text):
        raise OffbeatError("text must be valid Unicode, with no NUL in it")
