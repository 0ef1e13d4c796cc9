"""Several workers on one database."""

from contextlib import ExitStack, closing

import numpy as np
import psycopg
import pytest

from offbeat.store import leases
from offbeat.store.database import DATABASE_ERRORS, transaction
from offbeat.store.leases import SHARD_COUNT, LeaseLostError, fence
from offbeat.units import MINUTE
from offbeat.worker.alerts import sender
from tests.support.command import offbeat
from tests.support.series import END, daily
from tests.support.waiting import wait_for


def test_two_workers_share_the_shards_and_tell_once(service, receiver):
    service.configure("[[rule]]\nmax = 5")
    with closing(service.new_worker("resident")) as first, closing(service.new_worker("resident")) as second:
        for worker in (first, second):
            worker.rebalance()
        assert sorted([*first.leases, *second.leases]) == list(range(SHARD_COUNT))
        assert len(first.leases) == len(second.leases)
        for host in range(20):
            service.insert("m", END, 9, {"host": str(host)}, live=True)
        for worker in (first, second, first, second):
            assert worker.tick().held_back is False
    service.deliver()
    told = [int(alert["labels"]["host"]) for body in receiver.accepted for alert in body["alerts"]]
    assert sorted(told) == list(range(20))


def test_a_worker_that_lost_its_shards_cannot_commit(service):
    times, values = daily(2)
    service.insert("load", times[:100], values[:100])
    service.score()
    service.insert("load", times[100], values[100])
    service.score()
    frozen = service.worker
    service.crash()
    service.insert("load", times[101:200], values[101:200])
    service.score()
    service.insert("load", times[200:], values[200:])
    with pytest.raises(LeaseLostError):
        frozen.tick()
    service.score()
    service.assert_equals_backtest("load", times, values)


def test_workers_that_join_and_die_rebalance_and_give_the_results_of_one(service):
    series = {f"load_{number}": daily(1.5, seed=number) for number in range(6)}
    workers = [service.new_worker("resident")]

    def score(part):
        for metric, (times, values) in series.items():
            service.insert(metric, times[part], values[part])
        for worker in workers * 2:
            worker.beat()
            worker.rebalance()
        assert sorted(shard for worker in workers for shard in worker.leases) == list(range(SHARD_COUNT))
        while any([any([*worker.tick(), worker.catch_up()]) for worker in workers]):  # noqa: C419 (all take a turn)
            pass
        return [len(worker.leases) for worker in workers]

    assert score(slice(0, 100)) == [16]
    workers += [service.new_worker("resident") for _ in range(2)]
    assert score(slice(100, 150)) == [6, 5, 5]
    workers.pop(0)
    service.crash()
    assert score(slice(150, 200)) == [8, 8]
    workers.pop().close()
    assert score(slice(200, None)) == [16]
    for metric, (times, values) in series.items():
        service.assert_equals_backtest(metric, times, values)


@pytest.mark.parametrize("is_in_copy", [False, True])
def test_a_worker_that_freezes_in_a_transaction_loses_it_and_its_shards(service, monkeypatch, is_in_copy):
    frozen, other = service.new_worker("resident"), service.new_worker("resident")

    def has_all_shards():
        leases.end_frozen_transactions(other.engine, other.id)
        other.rebalance()
        return len(other.leases) == SHARD_COUNT

    def freeze():
        monkeypatch.setattr(leases, "LEASE_SECONDS", 0)
        other.rebalance()
        assert not other.leases
        wait_for("the shards", has_all_shards, 30)

    def write():
        with transaction(frozen.engine) as tx, ExitStack() as stack:
            fence(tx, frozen.leases)
            if is_in_copy:
                stack.enter_context(tx._connection.cursor().copy("COPY offbeat.rejected FROM STDIN"))
            freeze()

    with pytest.raises(DATABASE_ERRORS):
        write()
    assert len(other.leases) == SHARD_COUNT


@pytest.mark.parametrize("name", ["offbeat", "offbeat worker 1"])
def test_a_transaction_that_no_heartbeat_gives_away_gets_longer_and_a_users_is_spared(service, monkeypatch, name):
    worker = service.new_worker("resident")
    monkeypatch.setattr(leases, "LEASE_SECONDS", 0)

    def sessions():
        leases.end_frozen_transactions(worker.engine, worker.id)
        return service.sql("SELECT FROM pg_locks WHERE relation = 'offbeat.acks'::regclass AND pid = %s", pid)

    with psycopg.connect(service.url) as user, closing(psycopg.connect(service.url, application_name=name)) as own:
        pid = own.info.backend_pid
        for connection in (user, own):
            connection.execute("TABLE offbeat.acks")
        assert sessions()
        monkeypatch.setattr(leases, "MOST_IDLE_SECONDS", 0)
        wait_for("its end", lambda: not sessions(), 30)
        user.execute("TABLE offbeat.acks")


def test_a_slow_transaction_of_a_live_worker_is_left_alone(service, monkeypatch):
    slow, other = service.new_worker("resident"), service.new_worker("resident")
    monkeypatch.setattr(leases, "LEASE_SECONDS", 0)
    service.sql("UPDATE offbeat.workers SET seen_at = now() + interval '1 hour'")
    with transaction(slow.engine) as tx:
        fence(tx, slow.leases)
        leases.end_frozen_transactions(other.engine, other.id)
        fence(tx, slow.leases)


def test_a_message_that_a_thawed_worker_sends_late_is_not_the_last_word(service, receiver, monkeypatch):
    def send_after_a_long_freeze(envelope):
        monkeypatch.undo()
        service.crash()
        service.insert("m", END + MINUTE * np.arange(1, 30), [1] * 29, live=True)
        service.work()
        assert receiver.statuses == ["firing", "resolved"]
        sender.send(envelope)

    service.configure("[[rule]]\nmax = 5")
    service.insert("m", END, 9, live=True)
    monkeypatch.setattr(sender, "send", send_after_a_long_freeze)
    service.work()
    service.deliver()
    assert receiver.statuses == ["firing", "resolved"] * 2
    assert len({headers["Idempotency-Key"] for headers, _ in receiver.attempts}) == 2


def test_a_worker_that_has_stopped_shows_as_stale_once_its_lease_has_run_out(service):
    service.new_worker("resident")
    service.sql("UPDATE offbeat.workers SET seen_at = now() - %s * interval '1 s'", leases.LEASE_SECONDS)
    status = offbeat("status", "--database-url", service.url)
    assert (status.status, ": stale" in status.out, "unhealthy: no worker is running" in status.out) == (1, True, True)


def test_a_series_lives_on_the_shard_that_its_rows_fall_into(service):
    service.sql(
        "INSERT INTO offbeat.inbox SELECT 'm', CASE WHEN n > 1 THEN jsonb_build_object('n', n) END, now(), 1"
        " FROM generate_series(1, 99) n"
    )
    landed = service.sql("SELECT coalesce(labels, '{}'), shard FROM offbeat.inbox_by_shard ORDER BY 1")
    service.score()
    assert service.sql("SELECT labels, shard FROM offbeat.series ORDER BY labels") == landed
    assert len({row.shard for row in landed}) > SHARD_COUNT // 2
