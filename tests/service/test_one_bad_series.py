"""A job that keeps failing on one series says so once, and does its work for all the others."""

import numpy as np
import pytest

from offbeat.rules import Rule
from offbeat.store.packs import BLOCK_SERIES
from offbeat.units import HOUR, MINUTE
from offbeat.worker import faults, housekeeping
from offbeat.worker.signals.peers import check_peers
from tests.support.series import END, daily


def refuse(service, table, condition, change="INSERT"):
    """Returns the statement that mends it."""
    service.sql("CREATE FUNCTION refuse() RETURNS trigger LANGUAGE plpgsql AS $$BEGIN RAISE 'no good'; END$$")
    service.sql(
        f"CREATE TRIGGER bad BEFORE {change} ON offbeat.{table} FOR EACH ROW WHEN ({condition})"
        " EXECUTE FUNCTION refuse()"
    )
    return "DROP FUNCTION refuse CASCADE"


def series_in(service, table):
    return {row.series_id for row in service.sql(f"SELECT series_id FROM offbeat.{table}")}


def test_a_series_that_fails_the_tick_is_set_aside_and_the_others_are_scored_and_told(service, receiver, caplog):
    service.configure("[[rule]]\nmax = 500")
    times, values = daily(2)
    values[-3] = 900
    for part in (slice(-4), slice(-4, -3), slice(-3, -2), slice(-2, -1), slice(-1, None)):
        if part.start == -3:
            mend = refuse(service, "incident_records", "NEW.series_id = 1")
        for metric in ("bad", "good"):
            service.insert(metric, times[part], values[part], live=True)
        service.work()
    service.assert_equals_backtest("good", times, values, Rule().updated({"max": 500}))
    assert receiver.accepted[0]["commonLabels"]["metric"] == "good"
    assert service.sql("SELECT status FROM offbeat.series WHERE id = 1") == [("catch-up failed",)]
    assert caplog.text.count("a tick failed twice") == 1
    service.sql(mend)
    service.sql("UPDATE offbeat.catch_ups SET next_turn_at = now()")
    service.work()
    service.assert_equals_backtest("bad", times, values, Rule().updated({"max": 500}))


def test_compaction_goes_on_to_its_neighbours_and_later_pages_and_comes_back_to_it(service, monkeypatch, caplog):
    monkeypatch.setattr(housekeeping, "_SERIES_A_PAGE", 2)
    for metric in "abc":
        service.insert(metric, END - np.array([50, 1]) * HOUR, [1, 2])
    service.score()
    mend = refuse(service, "chunks", "NEW.series_id = 1")
    for _ in range(2):
        service.compact()
    assert (series_in(service, "chunks"), caplog.text.count("series 1 is not compacted for now: no good")) == (
        {2, 3},
        1,
    )
    service.sql(mend)
    later = faults.time.monotonic() + 3600
    monkeypatch.setattr(faults, "time", type("Clock", (), {"monotonic": lambda: later}))
    service.compact()
    assert series_in(service, "chunks") == {1, 2, 3}


def test_folding_goes_on_with_the_other_blocks(service, monkeypatch):
    monkeypatch.setattr(housekeeping, "_ROWS_A_FOLD", 1)
    for number in range(BLOCK_SERIES):
        service.insert(f"m{number}", END, 1)
    service.score()
    refuse(service, "series_packs", "NEW.series_id = 1")
    service.compact()
    assert series_in(service, "series_packs") == {BLOCK_SERIES}
    assert len(service.points("m0")) == 1


def test_the_buckets_of_the_others_close(service):
    service.configure("[[rule]]\nstep = '1h'\naggregate = 'count'\nmatch = '{kind=\"event\"}'")
    for metric in "ab":
        service.insert(metric, END, 1, {"kind": "event"})
    service.worker.tick()
    [(first,)] = service.sql("SELECT id FROM offbeat.series WHERE metric = 'a:count_1h'")
    refuse(service, "bucketed", f"NEW.series_id = {first}", "UPDATE")
    service.score()
    assert (len(service.points("a:count_1h")), service.points("b:count_1h").value[0]) == (0, 1)


@pytest.mark.parametrize("learns_ahead", [False, True])
def test_a_history_that_cannot_be_read_for_a_fit_stops_neither_the_tick_nor_other_fits(service, learns_ahead):
    times, values = daily(5)
    for metric in ("bad", "good"):
        service.load_history(metric, times[:-216], values[:-216])
    service.score()
    service.sql("UPDATE offbeat.day_summaries SET slots = 'damaged' WHERE series_id = 1")
    for start in range(len(times) - 216, len(times), 24):
        for metric in ("bad", "good"):
            service.insert(metric, times[start : start + 24], values[start : start + 24])
        service.work() if learns_ahead else service.score()
    service.assert_equals_backtest("good", times, values)
    assert service.sql("SELECT status FROM offbeat.series ORDER BY id") == [("catch-up failed",), ("watching",)]


def test_the_other_groups_of_peers_are_compared(service):
    service.configure("[[rule]]\npeers = ['host']")
    rng, times = np.random.default_rng(0), END + MINUTE * np.arange(15)
    for metric in "ab":
        for host, level in enumerate([90, 40, 40, 40, 40, 40]):
            service.insert(metric, times, rng.normal(level, 1, 15), {"host": str(host)})
    service.score()
    refuse(service, "incident_records", "NEW.series_id = 1")
    check_peers(service.worker)
    assert series_in(service, "incident_records") == {7}
