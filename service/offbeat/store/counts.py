"""Counts of whole tables, for those who ask again and again: scrapers, probes, open pages and senders."""

import threading
from time import monotonic
from typing import Any

from offbeat.store.database import Transaction

# A million rows take a quarter of a second to count, so this keeps each count to a two-hundredth of a core.
_ROWS_A_SECOND_KEPT = 20_000
_MOST_SECONDS_KEPT = 60


class Count:
    """A large one is kept for a while, and a small one is always fresh. Those who ask together share one run."""

    def __init__(self, query_name: str, rows_read_column: str) -> None:
        self._query_name, self._column = query_name, rows_read_column
        self._turn = threading.Lock()
        self._kept: list[Any] = []
        self._kept_until = 0.0

    def rows(self, tx: Transaction) -> list[Any]:
        with self._turn:
            if monotonic() >= self._kept_until:
                self._kept = tx.rows(self._query_name)
                rows_read = sum(getattr(row, self._column) for row in self._kept)
                self._kept_until = monotonic() + min(rows_read // _ROWS_A_SECOND_KEPT, _MOST_SECONDS_KEPT)
            return self._kept


class Counts:
    def __init__(self) -> None:
        self.series = Count("count_series", "series")
        self.rejected = Count("count_rejected", "samples")
        self.backlog = Count("read_backlog", "rows")
