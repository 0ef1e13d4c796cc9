"""However samples arrive, and whatever happens to the worker, the stored results are those of a backtest."""

import numpy as np
import pandas as pd
import psycopg
import pytest

from offbeat.detect.model import new_models
from offbeat.detect.replay import replay
from offbeat.detect.summary import SLOT, History
from offbeat.rules import Rule
from offbeat.store.database import transaction
from offbeat.store.packed import retract
from offbeat.units import DAY, HOUR, MINUTE, day_start
from offbeat.worker import catch_up, tick, worker
from tests.support.series import daily


def with_outages(days=12, **options):
    times, values = daily(days, **options)
    for place in (len(times) * 2 // 3, len(times) - 150):
        values[place : place + 5] += 90
    return times, values


def uneven_batches(count, batches, seed=0):
    return np.split(np.arange(count), np.sort(np.random.default_rng(seed).choice(count, batches, replace=False)))


def test_uneven_batches_with_a_restart_and_a_crash(service):
    times, values = with_outages()
    for number, batch in enumerate(uneven_batches(len(times), 40)):
        service.insert("load", times[batch], values[batch])
        service.work()
        if number == 15:
            service.stop()
        if number == 30:
            service.crash()
        if number % 7 == 0:
            service.compact()
    service.assert_equals_backtest("load", times, values)
    assert len(service.incidents("load")) >= 2


def test_moving_averages_are_those_of_pandas(service):
    service.configure("[[rule]]\nmatch = 'quick'\nema_span = 5")
    times, values = daily(0.5)
    for batch in uneven_batches(len(times), 5):
        service.insert("usual", times[batch], values[batch])
        service.insert("quick", times[batch], values[batch])
        service.work()
    for metric, span in (("usual", 50), ("quick", 5)):
        stored = service.points(metric)
        np.testing.assert_allclose(stored.cma, pd.Series(values).expanding().mean(), rtol=1e-12)
        np.testing.assert_allclose(stored.ema, pd.Series(values).ewm(span=span, adjust=False).mean(), rtol=1e-12)


def test_a_steady_stream_never_needs_catch_up(service):
    times, values = daily(3)
    service.insert("load", times[:200], values[:200])
    service.work()
    fitted = service.sql("SELECT fitted_through FROM offbeat.profiles")
    for time, value in zip(times[200:], values[200:], strict=True):
        service.insert("load", time, value)
        assert not service.worker.tick().held_back
        service.worker.learn()
    assert service.sql("SELECT fitted_through FROM offbeat.profiles") > fitted
    service.assert_equals_backtest("load", times, values)


@pytest.mark.parametrize(("seconds_for_fits", "needs_catch_up"), [(60, False), (0, True)])
def test_a_missing_profile_is_fitted_in_the_tick_or_by_catch_up(service, monkeypatch, seconds_for_fits, needs_catch_up):
    monkeypatch.setitem(worker.SECONDS_FOR_FITS, "once", seconds_for_fits)
    times, values = daily(0.9, step=5 * MINUTE)
    for metric, scale in (("small", 1), ("large", 1000)):
        service.insert(metric, times, scale * values)
    assert service.worker.tick().held_back == needs_catch_up
    service.work()
    for metric, scale in (("small", 1), ("large", 1000)):
        service.assert_equals_backtest(metric, times, scale * values)


@pytest.mark.parametrize("window", [3000, 100_000])
def test_batches_in_any_order(service, monkeypatch, window):
    monkeypatch.setattr(catch_up, "WINDOW_SAMPLES", window)
    times, values = with_outages()
    batches = uneven_batches(len(times), 7)
    for place in np.random.default_rng(1).permutation(len(batches)):
        service.insert("load", times[batches[place]], values[batches[place]])
        service.work()
    service.assert_equals_backtest("load", times, values)


def test_samples_that_come_during_a_catch_up_are_kept(service, monkeypatch):
    monkeypatch.setattr(catch_up, "WINDOW_SAMPLES", 3000)
    times, values = with_outages()
    held_back = [30, len(times) // 2, -3, -2, -1]
    service.load_history("load", np.delete(times, held_back), np.delete(values, held_back))
    for place in held_back:
        service.worker.tick()
        service.worker.catch_up()
        service.insert("load", times[place], values[place])
    service.score()
    service.assert_equals_backtest("load", times, values)
    assert service.sql("SELECT FROM offbeat.waiting UNION ALL SELECT FROM offbeat.catch_ups") == []


def test_a_sender_that_is_always_a_little_out_of_order_replays_little(service, monkeypatch):
    times, values = daily(12)
    service.insert("load", times[:-40], values[:-40])
    service.work()
    replayed = []

    def counting(*arguments, **options):
        part = replay(*arguments, **options)
        replayed.append(len(part.results))
        return part

    monkeypatch.setattr(catch_up, "replay", counting)
    for place in np.arange(-40, 0).reshape(-1, 2)[:, ::-1].flat:
        service.insert("load", times[place], values[place])
        service.work()
    assert 0 < sum(replayed) / 20 < 300
    service.assert_equals_backtest("load", times, values)


def test_a_correction_wins_and_the_old_value_is_kept(service):
    times, values = daily(3)
    service.insert("load", times, values)
    service.work()
    old, values[100] = values[100], 77.0
    service.insert("load", times[[100, 100, 100]], [55.0, 77.0, 77.0])
    service.work()
    service.assert_equals_backtest("load", times, values)
    assert sorted(service.sql("SELECT value, reason FROM offbeat.rejected")) == sorted(
        [(55.0, "replaced"), (old, "replaced")]
    )


def test_a_correction_wins_though_it_lies_before_its_original_on_disk(service, monkeypatch):
    monkeypatch.setattr("offbeat.store.inbox.MOST_A_DRAIN", 1)
    service.insert("load", [DAY, DAY], [1.0, 2.0])
    service.sql("UPDATE offbeat.inbox SET value = value WHERE value = 1")
    service.score()
    assert service.points("load").value.tolist() == [2.0]


def test_the_two_inboxes_share_one_order(service):
    one = np.array([DAY])
    service.insert("sql first", one, 1.0)
    service.load_history("sql first", one, np.array([2.0]))
    service.load_history("sql last", one, np.array([1.0]))
    service.insert("sql last", one, 2.0)
    service.score()
    assert [service.points(metric).value.tolist() for metric in ("sql first", "sql last")] == [[2.0], [2.0]]


def test_a_retried_batch_changes_nothing_and_needs_no_replay(service):
    times, values = daily(3)
    service.insert("load", times, values)
    service.work()
    service.insert("load", times, values)
    assert not service.worker.tick().held_back
    service.assert_equals_backtest("load", times, values)
    assert service.sql("SELECT FROM offbeat.rejected") == []


def test_a_row_that_commits_late_is_counted_once(service):
    with service.engine.begin() as slow:
        slow.exec_driver_sql("INSERT INTO offbeat.inbox (metric, time, value) VALUES ('m', '2026-01-01', 71)")
        service.sql("INSERT INTO offbeat.inbox (metric, time, value) VALUES ('m', '2026-01-02', 72)")
        service.score()
    service.score()
    assert service.points("m").value.tolist() == [71, 72]


def test_a_changed_rule_rescores_a_silent_series(service):
    times, values = with_outages()
    service.insert("load", times, values)
    service.work()
    service.configure("timezone = 'Europe/Berlin'\n[[rule]]\nmatch = 'load'\ndirection = 'down'")
    service.work()
    service.assert_equals_backtest("load", times, values, Rule(direction="down", timezone="Europe/Berlin"))
    assert service.sql("SELECT FROM offbeat.incident_records WHERE withdrawn")


@pytest.mark.parametrize(
    "damage",
    [
        "UPDATE offbeat.checkpoints SET model = overlay(model PLACING 'oops' FROM 9)",
        "UPDATE offbeat.checkpoints SET model = substr(model, 1, 99)",
        "UPDATE offbeat.checkpoints SET basis = 1",
        "DELETE FROM offbeat.checkpoints",
        "UPDATE offbeat.series SET basis = 1",
    ],
)
def test_a_lost_model_is_rebuilt_from_the_points(service, damage):
    times, values = with_outages()
    service.insert("load", times[:-10], values[:-10])
    service.work()
    service.stop()
    service.sql(damage)
    service.insert("load", times[-10:], values[-10:])
    service.work()
    service.assert_equals_backtest("load", times, values)


def test_a_tick_that_fails_leaves_no_trace(service, monkeypatch):
    def deadlock(*_):
        raise psycopg.errors.DeadlockDetected

    times, values = daily(2)
    service.insert("load", times[:-5], values[:-5])
    service.work()
    service.insert("load", times[-5], values[-5])
    service.work()
    service.insert("load", times[-4:], values[-4:])
    service.insert("new", times[0], 1.0)
    with monkeypatch.context() as patch:
        patch.setattr(tick, "record_incidents", deadlock)
        with pytest.raises(psycopg.errors.DeadlockDetected):
            service.worker.tick()
    service.work()
    service.assert_equals_backtest("load", times, values)
    assert service.points("new").value.tolist() == [1.0]


def test_a_counter_is_scored_as_its_rate(service):
    service.configure("[[rule]]\nmatch = 'requests'\ncounter = true")
    times = DAY + MINUTE * np.arange(5)
    for places in ([0, 1], [3], [4], [2]):
        service.insert("requests", times[places], np.array([9000, 9060, 30, 90, 210])[places])
        service.work()
    assert service.points("requests:rate").value.tolist() == [1, 0.5, 1, 2]
    assert service.points("requests").value.tolist() == [9000, 9060, 30, 90, 210]
    source, rate = service.sql("SELECT * FROM offbeat.series ORDER BY id")
    assert (source.status, rate.derived_from) == ("unwatched", source.id)


@pytest.mark.parametrize("gone", [slice(100, 400), slice(-300, None), slice(0, 200)])
def test_retracted_samples_leave_no_trace_but_in_rejected(service, gone):
    times, values = daily(5)
    service.insert("load", times, values)
    service.work()
    with transaction(service.engine) as tx:
        retract(tx, 1, times[gone])
    service.work()
    assert len(service.sql("SELECT FROM offbeat.rejected")) == len(times[gone])
    times, values = np.delete(times, gone), np.delete(values, gone)
    service.insert("load", times[-1] + 1, 100.0)
    service.work()
    service.compact()
    service.assert_equals_backtest("load", np.append(times, times[-1] + 1), np.append(values, 100))


def test_a_fit_that_is_asked_for_before_midnight_and_applies_after_it(service):
    for seed in range(200):
        times, values = daily(4, step=MINUTE, seed=seed)
        fits = replay(new_models(1), Rule(), History(np.zeros(0, SLOT), times, values)).fits
        asked = [fit.through for fit in fits if times[0] + 2 * DAY < fit.through < times[-1] - DAY // 2]
        if late := [time for time in asked if time % DAY > 21 * HOUR and time // MINUTE % 5 != 4]:
            break
    for batch in np.split(np.arange(len(times)), [np.searchsorted(times, day_start(late[0]) + DAY + 10 * MINUTE)]):
        service.insert("load", times[batch], values[batch])
        service.score()
    service.assert_equals_backtest("load", times, values)
