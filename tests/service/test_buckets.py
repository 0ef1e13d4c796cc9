"""Events that a rule aggregates, and series that a rule merges."""

import numpy as np

from offbeat.ingest.grid import Grid
from offbeat.units import HOUR, MINUTE, SECOND, parse_step, to_datetime, to_micros
from tests.support.series import END


def now(service):
    return to_micros(service.sql("SELECT now()")[0].now)


def test_events_are_all_kept_and_only_closed_buckets_are_scored(service):
    service.configure("[[rule]]\nmatch = 'orders'\nstep = '1h'\naggregate = 'count'\ndelay = '0s'")
    present = now(service)
    first = present // HOUR * HOUR - 5 * HOUR
    service.insert("orders", [first, first, first + 59 * MINUTE, first + HOUR, present], [5, 5, 7, 1, 1])
    service.work()
    assert service.points("orders").value.tolist() == [5, 5, 7, 1, 1]
    counts = service.points("orders:count_1h")
    assert counts.value.tolist()[:5] == [3, 1, 0, 0, 0]
    assert counts.time.max() + HOUR <= now(service)

    service.insert("orders", [first + HOUR] * 2, [1, 1])
    service.work()
    assert service.points("orders:count_1h").value.tolist()[:5] == [3, 3, 0, 0, 0]
    assert dict(service.sql("SELECT metric, status FROM offbeat.series"))["orders"] == "unwatched"


def test_a_backlog_does_not_look_like_empty_buckets(service):
    service.configure("[[rule]]\nstep = '1h'\naggregate = 'sum'")
    service.insert("orders", END - 5 * HOUR, 1.0, live=True)
    service.insert("orders", END - 3 * HOUR, 2.0, live=True)
    service.worker.tick()
    service.insert("orders", END - 2 * HOUR, 3.0, live=True)
    while service.worker.close_buckets():
        pass
    assert service.sql("SELECT closed_until FROM offbeat.bucketed")[0].closed_until <= to_datetime(END - 2 * HOUR)
    service.work()
    assert service.points("orders:sum_1h").value.tolist()[:5] == [1, 0, 2, 3, 0]
    assert service.sql("SELECT FROM offbeat.rejected") == []


def test_a_gap_in_a_mean_is_missing_or_held(service):
    service.configure("[[rule]]\nstep = '1h'\naggregate = 'mean'\n[[rule]]\nmatch = 'held'\ngaps = 'hold'")
    for metric in ("plain", "held"):
        service.insert(metric, END - 4 * HOUR + np.array([0, 45, 180]) * MINUTE, [10, 30, 50])
    service.work()
    assert service.points("plain:mean_1h").value.tolist() == [20, 50]
    assert service.points("held:mean_1h").value.tolist()[:4] == [15, 30, 30, 50]


def test_a_rule_that_comes_later_aggregates_what_is_stored(service):
    service.insert("orders", END - np.arange(1, 1000) * 30 * MINUTE, np.ones(999))
    service.work()
    service.configure("[[rule]]\nstep = '1h'\naggregate = 'sum'")
    service.work()
    assert service.points("orders:sum_1h").value.tolist()[:500] == [1] + [2] * 499


def test_merged_counters_keep_their_level_through_a_deploy(service):
    service.configure("[[rule]]\nmatch = 'requests'\ncounter = true\nwithout = ['pod']")
    start = END - HOUR

    def scrape(pod, first_second, last_second, per_second):
        seconds = np.arange(first_second, last_second, 15)
        service.insert("requests", start + seconds * SECOND, 9000 + per_second * seconds, {"pod": pod, "app": "shop"})

    scrape("steady", 7, 1200, 2)
    scrape("old", 0, 600, 3)
    service.work()
    scrape("new", 603, 1200, 3)
    service.work()
    assert set(service.points("requests:rate:sum_1m").value[:20]) == {5}
    [merged] = service.sql("SELECT * FROM offbeat.series WHERE status <> 'unwatched'")
    assert (merged.labels, merged.derived_from is not None) == ({"app": "shop"}, True)


def test_the_day_of_a_clock_change_has_23_buckets():
    midnight = to_micros(to_datetime(0).replace(2026, 3, 28, 23))
    hours, days = (Grid(parse_step(step), "Europe/Berlin") for step in ("1h", "1d"))
    assert len(hours.edges(midnight, days.after(midnight))) - 1 == 23


def test_one_event_dated_1970_brings_no_decades_of_zeros(service):
    service.configure("[[rule]]\naggregate = 'count'\nstep = '1h'")
    service.insert("orders", [END, 0], [1, 1])
    service.work()
    counts = service.points("orders:count_1h")
    assert (counts.value.sum(), len(counts) < 400) == (2, True)


def test_importing_events_again_is_refused(service, tmp_path):
    service.configure("[[rule]]\naggregate = 'sum'\nstep = '1d'")
    service.insert("orders", END, 5)
    service.work()
    (tmp_path / "orders.csv").write_text(f"time,value\n{END // SECOND},5\n")
    assert "would be counted twice" in service.run("import", tmp_path / "orders.csv").stderr
