"""How far each pulled source has come, and which series are its own."""

from collections.abc import Collection, Mapping
from dataclasses import asdict, dataclass
from typing import NamedTuple

from offbeat.store.database import Transaction
from offbeat.store.directory import TOO_FAR_AHEAD
from offbeat.store.incidents import Raised, end_incidents, raise_incidents

_ORIGIN = "source"


@dataclass(frozen=True)
class Progress:
    """See the table `offbeat.sources`. A time that is not known yet is FAR_PAST."""

    definition: int | None
    read_since: int
    read_through: int
    history_until: int
    newest_time: int
    changed_through: int

    @property
    def is_backfilling(self) -> bool:
        return self.read_through < self.history_until


class Member(NamedTuple):
    series_id: int
    metric: str
    labels: dict[str, str]
    first_time: int
    definition: int


def read_progress(tx: Transaction, name: str) -> Progress:
    return Progress(*tx.row("read_source_progress", source=name))


def save_progress(tx: Transaction, name: str, progress: Progress) -> None:
    tx.run("save_source_progress", source=name, **asdict(progress))


def read_members(tx: Transaction, name: str) -> list[Member]:
    return [Member(*row) for row in tx.rows("read_source_series", source=name)]


def claim_series(
    tx: Transaction, name: str, definition: int, first_times: Mapping[bytes, int], rivals: Collection[str]
) -> tuple[str, str, dict[str, str]] | None:
    """Make series the source's own, by their keys. If one is a rival's: that source, and the metric and labels."""
    keys = [key.decode() for key in first_times]
    claim = {"source": name, "keys": keys, "rivals": list(rivals)}
    tx.run("claim_source_series", definition=definition, first_times=list(first_times.values()), **claim)
    clash = tx.row("find_rival_source", source=name, keys=keys)
    return (clash.source, clash.metric, clash.labels) if clash else None


def reject_rows_ahead(tx: Transaction, series_key: bytes, times: list[int]) -> None:
    tx.run("reject_rows_ahead", key=series_key.decode(), times=times, reason=TOO_FAR_AHEAD)


def open_incident(tx: Transaction, name: str, series_key: bytes, kind: str, summary: str, now: int) -> None:
    """A source has one incident until it recovers, though the cause may change or a person may end it."""
    if (series_id := tx.row("read_source", source=name).alert_series_id) is None:
        tx.run("add_source_alert_series", key=series_key.decode())
        series_id = tx.row("set_source_alert_series", source=name, key=series_key.decode()).alert_series_id
    raise_incidents(tx, _ORIGIN, [Raised(series_id, kind, now, now, summary)], reword=True)


def close_incident(tx: Transaction, name: str, ending: str, now: int) -> None:
    if (series_id := tx.row("read_source", source=name).alert_series_id) is not None:
        end_incidents(tx, _ORIGIN, {series_id: now}, ending)
        tx.run("set_source_alert_series", source=name, key=None)
