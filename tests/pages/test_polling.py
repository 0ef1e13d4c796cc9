"""Scrapers, probes and open pages must not keep the database counting."""

from collections import Counter

import pytest

from offbeat.store import counts
from offbeat.store.database import Transaction
from tests.pages.scenes import add_series

COUNTING = ("count_series", "count_rejected", "read_backlog")


@pytest.fixture
def poll(site, monkeypatch):
    """Asks all that is polled at some second, and returns how often each table was counted."""
    names, run = [], Transaction.run
    monkeypatch.setattr(Transaction, "run", lambda tx, name, *a, **k: names.append(name) or run(tx, name, *a, **k))

    def poll(second):
        monkeypatch.setattr(counts, "monotonic", lambda: second)
        names.clear()
        for path in ("/metrics", "/readyz", "/", "/series"):
            site.get(path).raise_for_status()
        return [Counter(names)[name] for name in COUNTING]

    return poll


def test_small_counts_are_fresh_and_large_ones_are_kept_for_a_minute_at_most(service, site, poll, monkeypatch):
    monkeypatch.setattr(counts, "_ROWS_A_SECOND_KEPT", 2)
    assert poll(0) == [3, 1, 2]
    for metric in "abcd":
        add_series(service, metric)
    service.sql("INSERT INTO offbeat.inbox (metric) SELECT 'a' FROM generate_series(1, 1000)")
    service.sql("INSERT INTO offbeat.rejected (reason) SELECT 'odd' FROM generate_series(1, 20)")
    assert [poll(second) for second in (0, 1, 2, 10, 60)] == [[1, 1, 1], [0, 0, 0], [1, 0, 0], [1, 1, 0], [1, 1, 1]]
    assert "offbeat_backlog_samples 1000.0" in site.get("/metrics").text
