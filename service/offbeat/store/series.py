"""The catalogue of series."""

import json
from collections.abc import Collection, Iterator, Sequence
from typing import NamedTuple

import numpy as np
from pydantic_core import from_json

from offbeat.selectors import Selector
from offbeat.store.database import Transaction

_PAGE = 10_000


class Series(NamedTuple):
    id: int
    metric: str
    labels: dict[str, str]
    shard: int
    created_at: int
    basis: int | None
    basis_zone: str | None
    is_counter: bool
    is_retired: bool
    derivation: str | None
    root_metric: str | None

    def is_selected_by(self, selector: Selector) -> bool:
        """A metric's name stands for what is derived from it too, such as a counter's rate, as it does in rules."""
        return any(selector.matches(metric, self.labels) for metric in (self.metric, self.root_metric) if metric)


def find_or_create_derived(
    tx: Transaction, derivation: str, wanted: Sequence[tuple[int, str, Collection[str]]]
) -> dict[int, int]:
    """For each (source id, metric, labels to leave out), the derived series' id by the source's.

    A source is missing from the answer if someone writes a series of that name, which is then theirs.
    """
    rows = json.dumps([{"id": id_, "metric": metric, "without": list(without)} for id_, metric, without in wanted])
    tx.run("create_derived", rows=rows, derivation=derivation)
    return dict(tx.rows("find_derived", rows=rows, derivation=derivation))


def read_series(tx: Transaction, ids: Collection[int]) -> dict[int, Series]:
    rows = tx.rows("read_series", ids=np.fromiter(ids, np.int64)) if ids else []
    return {row[0]: Series(row[0], row[1], from_json(row[2]), *row[3:]) for row in rows}


def list_series(tx: Transaction, shards: Collection[int] | None = None, metric: str | None = None) -> Iterator[Series]:
    chosen = None if shards is None else list(shards)
    after = 0
    while ids := [row.id for row in tx.rows("list_series", after=after, shards=chosen, metric=metric, most=_PAGE)]:
        yield from read_series(tx, ids).values()
        after = ids[-1]


def save_statuses(tx: Transaction, statuses: Sequence[tuple[int, str, str | None]]) -> None:
    """Each is a series id, its status and a sentence on it."""
    if statuses:
        ids, words, details = map(list, zip(*statuses, strict=True))
        tx.run("save_statuses", ids=ids, statuses=words, details=details)
