"""The catalogue of series."""

from collections.abc import Collection, Iterator, Sequence
from typing import NamedTuple

from offbeat.store.database import Transaction

_PAGE = 10_000


class Series(NamedTuple):
    id: int
    metric: str
    labels: dict[str, str]
    shard: int
    created_at: int
    basis: int | None
    source_metric: str | None  # That of the series which this one is derived from.


def find_or_create_series(tx: Transaction, keys: Collection[bytes], created_at: Sequence[int]) -> dict[bytes, int]:
    """The id for each of some distinct keys."""
    texts = [key.decode() for key in keys]
    tx.run("create_series", keys=texts, created_at=list(created_at))
    # A statement of its own, so that it sees what a concurrent writer has just created.
    return {key: row.id for key, row in zip(keys, tx.rows("find_series", keys=texts), strict=True)}


def read_series(tx: Transaction, ids: Collection[int]) -> dict[int, Series]:
    return {row.id: Series(*row) for row in tx.rows("read_series", ids=list(ids))} if ids else {}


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
