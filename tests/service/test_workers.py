"""Several workers on one database."""

from contextlib import closing

import pytest

from offbeat.store.leases import SHARD_COUNT, LeaseLostError
from tests.support.series import END, daily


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


def test_a_series_lives_on_the_shard_that_its_rows_fall_into(service):
    service.sql(
        "INSERT INTO offbeat.inbox SELECT 'm', CASE WHEN n > 1 THEN jsonb_build_object('n', n) END, now(), 1"
        " FROM generate_series(1, 99) n"
    )
    landed = service.sql("SELECT coalesce(labels, '{}'), shard FROM offbeat.inbox_by_shard ORDER BY 1")
    service.score()
    assert service.sql("SELECT labels, shard FROM offbeat.series ORDER BY labels") == landed
    assert len({row.shard for row in landed}) > SHARD_COUNT // 2
