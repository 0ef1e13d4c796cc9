"""What becomes of samples before they are scored: counters, drops, ends and the limit on series."""

from datetime import UTC, datetime

import numpy as np

from offbeat.ingest.batch import STALE_BITS, Batch, series_key
from offbeat.store.database import transaction
from offbeat.store.directory import Directory
from offbeat.store.inbox import submit
from offbeat.units import DAY, HOUR, MINUTE, to_micros
from tests.support.series import END

STALE = np.array(STALE_BITS).view(np.float64)


def push(service, metric, times, values, is_counter=False):
    key = series_key(metric, {})
    batch = Batch(
        [key], np.zeros(len(times), int), np.array(times), np.array(values, float), frozenset([key] * is_counter)
    )
    with transaction(service.engine) as tx:
        accepted = submit(tx, Directory(service.settings), batch, is_history=False)
    service.work()
    return accepted


def statuses(service):
    return dict(service.sql("SELECT metric, status FROM offbeat.series"))


def test_a_counter_whose_type_comes_late_gets_all_its_rates(service):
    times = END + MINUTE * np.arange(4)
    push(service, "requests", times[:2], [9000, 9060])
    push(service, "requests", times[2:], [20, 80], is_counter=True)
    assert (service.points("requests:rate").value * 60).tolist() == [60, 20, 60]
    assert statuses(service) == {"requests": "unwatched", "requests:rate": "learning"}
    assert service.sql("SELECT FROM offbeat.rejected") == []


def test_a_rule_overrules_the_sender(service):
    service.configure("[[rule]]\ncounter = false")
    push(service, "stock_total", END + MINUTE * np.arange(2), [5, 3], is_counter=True)
    assert statuses(service) == {"stock_total": "learning"}


def test_rules_for_a_counter_apply_to_its_rate_by_either_name(service):
    service.configure("[[rule]]\nmatch = 'a'\nmax = 1\n[[rule]]\nmatch = 'b:rate'\nmax = 1")
    for metric in "ab":
        push(service, metric, END + MINUTE * np.arange(2), [0, 600], is_counter=True)
        assert [row.kind for row in service.incidents(f"{metric}:rate")] == ["above max"]
        assert service.incidents(metric) == []


def test_dropped_series_leave_nothing(service):
    service.configure("[[rule]]\nmatch = '{__name__=~\"go_.*\"}'\ndrop = true")
    service.insert("go_threads", [END, END + 1], [1.0, np.nan])
    assert push(service, "go_memory", [END], [1]) == 1
    push(service, "kept", [END], [1])
    assert (list(statuses(service)), service.sql("SELECT FROM offbeat.rejected")) == (["kept"], [])


def test_past_the_limit_old_series_go_on_and_one_warning_is_given(service, caplog, monkeypatch):
    monkeypatch.setattr(Directory, "_has_warned", False)
    service.configure("max_series = 2")
    for minute in range(2):
        for request in range(5):
            service.insert("hits", END + minute * MINUTE, 1.0, {"request": str(request)})
        service.work()
    assert len(service.points("hits")) == 4
    assert service.sql("SELECT reason, count(*) AS rows FROM offbeat.rejected GROUP BY 1") == [
        ("over the limit of 2 active series", 6)
    ]
    assert caplog.text.count("max_series") == 1
    service.configure("max_series = 3")
    service.insert("one more", END, 1.0)
    service.score()
    assert len(service.points("one more")) == 1


def test_an_ended_series_retires_resolves_and_can_come_back(service, receiver):
    service.configure("[[rule]]\nmax = 5")
    service.insert("pod", END, 9.0, live=True)
    service.insert("alive", END, 1.0, live=True)
    service.work()
    assert push(service, "pod", [END + MINUTE], [STALE]) == 1
    service.compact()
    service.deliver()
    assert statuses(service) == {"pod": "retired", "alive": "learning"}
    assert receiver.statuses == ["firing", "resolved"]
    assert service.incidents("pod")[0].ending == "series retired"
    assert service.sql("SELECT FROM offbeat.rejected") == []

    push(service, "pod", [END + 2 * MINUTE], [1])
    service.compact()
    assert statuses(service)["pod"] == "learning"
    assert service.points("pod").cma.tolist() == [9, 5]


def test_a_gap_of_millennia_keeps_no_series_from_retiring(service):
    year_1 = to_micros(datetime.min.replace(tzinfo=UTC))  # What Go sends for a time that was never set.
    service.insert("unset clock", [year_1, END - 20 * DAY], [1, 1])
    service.insert("hourly", END - 20 * DAY - HOUR * np.arange(3), np.ones(3))
    service.work()
    service.sql("UPDATE offbeat.series SET created_at = now() - interval '20 days'")
    service.compact()
    assert statuses(service)["hourly"] == "retired"


def test_silence_retires_a_series_in_proportion_to_its_gaps(service):
    last = END - 20 * DAY
    service.insert("hourly", last - HOUR * np.arange(100), np.ones(100), live=True)
    service.insert("monthly", last - 30 * DAY * np.arange(3), np.ones(3), live=True)
    service.load_history("just imported", np.array([0]), np.ones(1))
    service.work()
    service.compact()
    assert [metric for metric, status in statuses(service).items() if status == "retired"] == ["hourly"]
