"""The caps, and that no kind of deleting stands in anyone's way."""

from contextlib import ExitStack, contextmanager
from itertools import count
from types import SimpleNamespace

import psycopg

from offbeat.store.database import transaction
from offbeat.store.leases import fence
from offbeat.store.packs import append_points
from offbeat.store.points import read_points
from offbeat.units import FAR_PAST, HOUR, MINUTE
from offbeat.worker.erasing import caps, steps, whole_series
from offbeat.worker.erasing.ranges import delete_range
from offbeat.worker.erasing.whole_series import delete_series
from tests.support.series import END, daily


def test_the_sent_outbox_is_capped_and_incidents_still_say_who_was_told(service, erase, monkeypatch):
    service.configure('[[rule]]\nmax = 10\n[[rule]]\nmatch = "quiet"\nnotify = false')
    for metric in ("load", "quiet"):
        service.insert(metric, END, 50, live=True)
    service.work()
    service.insert("unsent", END, 50, live=True)
    service.score()

    def told():
        with transaction(service.engine) as tx:
            listed = tx.rows("list_incidents", id=None, since=FAR_PAST, series_ids=None, most=10)
        return service.sql("SELECT id, notified FROM offbeat.incidents ORDER BY id"), listed

    before = told()
    erase()
    assert len(service.sql("SELECT FROM offbeat.outbox")) == 3
    monkeypatch.setattr(caps, "MOST_IN_OUTBOX", 2)
    erase()
    assert len(service.sql("SELECT FROM offbeat.outbox")) == 2
    monkeypatch.setattr(caps, "KEPT_DAYS", -1)
    erase()
    assert service.sql("SELECT routed FROM offbeat.outbox") == [(False,)]
    assert service.sql("SELECT FROM offbeat.deliveries") == []
    assert told() == before
    assert [row.notified for row in before[0]] == [True, False, True]


def test_a_deletion_outlasts_a_tick_that_began_before_it(service, monkeypatch):
    service.insert("load", END, 1)
    service.score()
    with ExitStack() as running:
        tick = running.enter_context(transaction(service.engine))
        fence(tick, service.worker.leases)
        append_points(tick, read_points(tick, 1, END, END))
        monkeypatch.setattr(whole_series, "time", SimpleNamespace(sleep=lambda _: running.close()))
        delete_series(service.engine, [1], 1)
    assert service.sql("SELECT FROM offbeat.points(1, '-infinity', 'infinity')") == []


def test_writers_and_dashboards_get_through_in_the_middle_of_every_step(service, erase, monkeypatch):
    times, values = daily(6, step=HOUR)
    for metric in ("cut", "ranged", "doomed", "other"):
        service.load_history(metric, times, values)
    service.configure('[[rule]]\nmatch = "cut"\nretention = "2d"')
    service.score()
    seconds, strongest = count(), set()

    @contextmanager
    def with_company(engine, **options):
        with transaction(engine, **options) as tx:
            yield tx
            # The step holds all its locks now, and whoever waits for one of them fails.
            with psycopg.connect(service.url, autocommit=True, options="-c lock_timeout=5s") as user:
                for metric in ("cut", "ranged", "doomed", "other"):
                    at = f"offbeat.moment({END + MINUTE + next(seconds)})"
                    user.execute(f"INSERT INTO offbeat.inbox (metric, time, value) VALUES ('{metric}', {at}, 100)")
                user.execute("SELECT count(*) FROM offbeat.series, offbeat.points(id, '-infinity', 'infinity')")
                user.execute("SELECT * FROM offbeat.incidents")
                modes = user.execute(
                    "SELECT mode FROM pg_locks JOIN pg_class ON oid = relation WHERE database ="
                    " (SELECT oid FROM pg_database WHERE datname = current_database())"
                )
                strongest.update(mode for (mode,) in modes)

    monkeypatch.setattr(steps, "transaction", with_company)
    erase()
    delete_range(service.engine, 2, int(times[10]), int(times[100]), 1)
    delete_series(service.engine, [3], 1)
    assert "RowExclusiveLock" in strongest
    assert not strongest & {"ShareLock", "ShareRowExclusiveLock", "ExclusiveLock", "AccessExclusiveLock"}
    service.score()
    rounds = next(seconds) // 4
    assert len(service.points("other")) == len(times) + rounds
    assert len(service.points("ranged")) == len(times) - 91 + rounds
    assert len(service.points("doomed")) == rounds
    assert len(service.points("cut")) < len(times)
