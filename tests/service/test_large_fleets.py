"""What keeps a large fleet's work spread out, shown on a small one."""

import numpy as np

from offbeat.settings import Settings
from offbeat.store import inbox
from offbeat.store.database import Transaction
from offbeat.store.series import Series
from offbeat.units import HOUR, MINUTE
from offbeat.worker import fleet, housekeeping, learn, restore
from offbeat.worker.restore import CHECKPOINT_EVERY
from tests.support.series import END, daily

ONE_EACH = """
INSERT INTO offbeat.inbox (metric, labels, time, value)
SELECT 'load', jsonb_build_object('host', n), offbeat.moment(%s), 100 + sin(n * %s) FROM generate_series(1, %s) n
"""


def send_minute(service, minute, series):
    service.sql(ONE_EACH, END - (200 - minute) * MINUTE, minute + 1, series)


def test_series_that_arrive_together_share_packs(service):
    send_minute(service, 0, 299)
    service.score()
    assert service.sql("SELECT count(*) FROM offbeat.series WHERE id = (labels ->> 'host')::int") == [(299,)]
    assert service.sql("SELECT count(*) FROM offbeat.shared_packs") == [(10,)]


def test_series_that_start_together_neither_learn_nor_are_checkpointed_together(service):
    service.configure("[[rule]]\nwatch = false\nmatch = '{host=~\"...\"}'")  # Those from 100 on never learn.
    for minute in range(CHECKPOINT_EVERY):
        send_minute(service, minute, 255)
        if minute >= CHECKPOINT_EVERY - 5:
            service.worker.tick()
    moments = "SELECT count(DISTINCT through) FROM offbeat.checkpoints WHERE series_id >= 100"
    assert service.sql(moments) == [(3,)]
    [fits] = service.sql("SELECT count(*) AS series, count(DISTINCT fitted_through) AS moments FROM offbeat.profiles")
    assert fits.moments > fits.series / 3 > 10


def test_a_restart_loads_many_series_in_parts_and_goes_on_exactly(service, monkeypatch):
    monkeypatch.setattr(restore, "_SERIES_AT_ONCE", 2)
    fleet_values = {f"load{seed}": daily(2, seed=seed) for seed in range(5)}
    for part in (slice(0, -60), slice(-60, -20), slice(-20, -18), slice(-18, None)):
        for metric, (times, values) in fleet_values.items():
            service.insert(metric, times[part], values[part])
        assert service.worker.tick().held_back == (part.start == 0)
        service.score()
        service.stop()
    for metric, (times, values) in fleet_values.items():
        service.assert_equals_backtest(metric, times, values)


def test_the_names_of_series_that_come_and_go_do_not_pile_up(service, monkeypatch):
    monkeypatch.setattr("offbeat.store.directory._SPARE_KEYS", 2)
    service.configure("max_series = 1\n[[rule]]\nmatch = 'pod_age'\ndrop = true")
    for minute in range(10):
        service.insert("pod_age", END, 1, {"pod": str(minute)})
        service.insert("load", END + minute * MINUTE, minute)
        service.score()
    assert len(service.worker.fleet.directory._ids) <= 4
    assert service.points("load").value.tolist() == list(range(10))


def test_past_a_few_finished_fits_only_those_needed_soon_are_run():
    held = fleet.Fleet(Settings())
    catalogue = [Series(number, "load", {}, 0, 0, None, None, False, False, None, None) for number in (1, 2, 3)]
    held.add(catalogue, Settings().policy_for("load", {}), 0, {})
    rows = held.held_rows()
    held.models["fit_through"][rows], held.models["fit_applies"][rows] = 0, np.array([60, 10, 90]) * MINUTE
    held.queue_fits(rows)
    held.fits.update(dict.fromkeys(range(1000, 2000)))
    assert held.next_wanted_fits(0, 10) == [rows[1]]
    held.fits.clear()
    assert held.next_wanted_fits(0, 10) == [rows[0], rows[2]]


def test_fast_series_are_read_for_their_fits_a_few_at_a_time(service, monkeypatch):
    monkeypatch.setattr(learn, "_SAMPLES_A_READ", 1)
    times, values = daily(0.5)
    for number in range(3):
        service.insert(f"load{number}", times, values + number)
    assert not service.worker.tick().held_back
    for number in range(3):
        service.assert_equals_backtest(f"load{number}", times, values + number)


def test_a_large_backlog_is_drained_in_few_parts_and_in_order(service, monkeypatch):
    monkeypatch.setattr(inbox, "MOST_A_DRAIN", 5)
    times = END + np.arange(-300, 0) * MINUTE
    service.configure("[[rule]]\nwatch = false")
    service.insert("load", times, np.zeros(300))
    service.insert("load", times[-1], 7)
    ticks = 1
    while service.worker.tick().more_waits:
        ticks += 1
    service.score()
    assert 10 < ticks < 40
    assert service.points("load").value.tolist() == [0] * 299 + [7]


def test_compaction_goes_round_all_pages(service, monkeypatch):
    monkeypatch.setattr(housekeeping, "_SERIES_A_PAGE", 2)
    monkeypatch.setattr(housekeeping, "_DAYS_A_TURN", 1)
    service.configure("[[rule]]\nwatch = false")
    for number in range(5):
        service.insert(f"load{number}", *daily(2))
    service.score()
    service.compact()
    assert service.sql("SELECT count(*) FROM offbeat.chunks GROUP BY series_id") == [(2,)] * 5


def test_a_series_with_many_days_to_compact_brings_no_look_at_its_page_for_each(service, monkeypatch):
    service.configure("[[rule]]\nwatch = false")
    service.insert("backfilled", *daily(12, step=HOUR))
    service.insert("neighbour", END, 1)
    service.score()
    visited, rows = [], Transaction.rows

    def spy(tx, name, **parameters):
        found = rows(tx, name, **parameters)
        if name == "find_finished_days":
            visited.extend(row.series_id for row in found)
        return found

    monkeypatch.setattr(Transaction, "rows", spy)
    service.compact()
    assert service.sql("SELECT count(*) FROM offbeat.chunks") == [(12,)]
    assert visited.count(2) == 2


def test_a_fit_that_waits_keeps_its_description_only_in_the_database(service):
    times, values = daily(1)
    for sample in zip(times, values, strict=True):
        service.insert("load", *sample)
        service.work()
        if fits := list(service.worker.fleet.fits.values()):
            break
    assert [fit.description for fit in fits] == [{}]
    [profile] = service.sql("SELECT offbeat.micros(fitted_through) AS through, season FROM offbeat.profiles")
    assert profile == (fits[0].through, "none")


def test_days_with_many_samples_are_compacted_a_few_at_a_time(service, monkeypatch):
    monkeypatch.setattr(housekeeping, "_PACKS_A_TURN", 3)
    service.configure("[[rule]]\nwatch = false")
    for number in range(5):
        service.insert(f"load{number}", *daily(2, end=END + HOUR))  # Two packs a day.
    service.score()
    chunks = []
    while service.worker.tidy():
        chunks.append(service.sql("SELECT count(*) FROM offbeat.chunks")[0].count)
    assert chunks == [2, 4, 5]
