"""Sources that are down, late, hanging, changed or at odds with each other."""

import socket
from contextlib import closing

import numpy as np
import pytest
import sqlalchemy

from offbeat.ingest.sources import database
from offbeat.settings.sources import read_sources
from offbeat.store.database import transaction
from offbeat.store.leases import LeaseLostError
from offbeat.units import HOUR, MINUTE, to_datetime
from offbeat.worker import sources
from offbeat.worker.schedule import run_through, work_once
from offbeat.worker.sources.pull import Pace, definition_of
from tests.sources.shop import THIS_HOUR, at, hours, toml

DESIGN_EXAMPLE = """
timezone = "Europe/Berlin"

[[source]]
metric = "orders"
url = "${SHOP_DATABASE_URL}"
table = "public.orders"
time = "created_at"
value = "count(*)"
by = ["country"]
step = "1h"
"""


def silence_facts(service):
    with transaction(service.engine) as tx:
        return tx.rows("read_silence_facts", ids=[row.id for row in service.sql("SELECT id FROM offbeat.series")])


def test_one_run_of_the_worker_backfills_the_example_and_gives_it_bands(shop, service, pulling, receiver):
    for country in ("DE", "FR"):
        shop.add(range(THIS_HOUR - 400 * HOUR, THIS_HOUR + 2 * HOUR, HOUR), 5, country)
    service.variables["SHOP_DATABASE_URL"] = shop.url
    service.configure(DESIGN_EXAMPLE)
    work_once(service.engine, service.settings, "once")
    assert {name: set(own.values()) for name, own in pulling.samples().items()} == {
        "orders": {10},
        'orders{country="DE"}': {5},
        'orders{country="FR"}': {5},
    }
    assert len(pulling.values()) >= 399
    assert service.points("orders").groupby("value").upper.last().notna().all()
    assert receiver.accepted == []


def test_a_source_behind_200_series_is_one_message_and_one_recovery(shop, pulling, receiver):
    shop.sql("INSERT INTO orders SELECT %s, n FROM generate_series(1, 200) n", to_datetime(at(0)))
    pulling.configure(shop.source(by="country", backfill="2h"))
    pulling.poll(at(1, 50), work=False)
    shop.sql("ALTER TABLE orders RENAME TO away")
    for minute in range(51, 66):
        pulling.poll(at(1, minute), work=False)
    pulling.service.deliver()
    assert receiver.statuses == ["firing"]
    assert pulling.state().error == 'relation "orders" does not exist'

    shop.sql("ALTER TABLE away RENAME TO orders")
    pulling.poll(at(2, 6), work=False)
    pulling.service.deliver()
    assert receiver.statuses == ["firing", "resolved"]
    assert (pulling.state().error, pulling.state().read_through) == (None, to_datetime(at(2, 0)))
    (incident,) = pulling.service.incidents("offbeat_source")
    assert incident.summary == 'Source orders is down: relation "orders" does not exist'
    assert len(pulling.service.sql("SELECT FROM offbeat.source_series")) == 201


def test_a_brief_failure_tells_nobody_and_a_removed_source_resolves(shop, pulling, receiver):
    pulling.configure(shop.source(table="nothing"))
    for minute in (1, 2):
        pulling.poll(at(0, minute))
    assert receiver.accepted == []
    pulling.poll(at(0, 3))
    pulling.configure()
    run_through(sources.jobs(pulling.service.worker))
    pulling.service.deliver()
    assert receiver.statuses == ["firing", "resolved"]
    assert pulling.service.sql("SELECT * FROM offbeat.sources") == []


@pytest.mark.parametrize("ready", ["SELECT through FROM load", "SELECT NOT stalled FROM load"])
def test_a_stalled_load_is_a_late_source_and_no_fall_to_zero(shop, pulling, receiver, ready):
    shop.add(hours(0, 1), 50)
    shop.sql("CREATE TABLE load AS SELECT %s::timestamptz AS through, false AS stalled", to_datetime(at(2, 20)))
    pulling.configure(shop.source(ready=ready))
    pulling.poll(at(2, 30))
    shop.sql("UPDATE load SET stalled = true")
    assert not pulling.state().is_waiting
    pulling.poll(at(3, 30))
    (facts,) = silence_facts(pulling.service)
    assert facts.read_through == at(2, 0)  # So that its series raise no alerts of their own before the source does.
    assert receiver.accepted == []
    for minute in (10, 50):
        pulling.poll(at(4, minute))
    assert (pulling.values(), pulling.state().is_late, receiver.statuses) == ([50, 50], True, ["firing"])
    assert "Source orders is late" in pulling.service.incidents("offbeat_source")[0].summary

    shop.add(hours(2, 4), 50)
    shop.sql("UPDATE load SET stalled = false, through = %s", to_datetime(at(5)))
    pulling.poll(at(5))
    assert (pulling.values(), pulling.state().is_late, receiver.statuses) == ([50] * 5, False, ["firing", "resolved"])


def test_one_of_20_sources_hangs_and_19_run_on(shop, service):
    shop.add(THIS_HOUR - 2 * HOUR)
    shop.sql("CREATE TABLE held AS TABLE orders")
    sound = [shop.source(metric=f"check_{number}", backfill="4h") for number in range(19)]
    service.configure(toml(shop.source(metric="held", table="held", backfill="4h"), *sound))
    (job,) = sources.jobs(service.new_worker("resident"))
    with closing(job), shop.connection.transaction():
        shop.sql("LOCK held")
        while len(service.sql("SELECT FROM offbeat.sources WHERE last_attempt_at IS NOT NULL")) < 19:
            job.run()
            service.sql("SELECT pg_sleep(0.05)")
        done = service.sql("SELECT name FROM offbeat.sources WHERE last_success_at IS NOT NULL")
        assert {row.name for row in done} == {keys["metric"] for keys in sound}


def test_a_hanging_query_times_out_shows_its_error_and_is_tried_again(shop, pulling):
    shop.add(at(0))
    pulling.configure(shop.source(timeout="1s", backfill="4h"))
    with shop.connection.transaction():
        shop.sql("LOCK orders")
        assert pulling.poll(at(1))[0] < MINUTE
    assert pulling.state().error == "the query timed out after 1 s"
    pulling.poll(at(1, 6))
    assert (pulling.values(), pulling.state().error) == ([1], None)


def test_an_answer_that_is_too_large_is_read_in_shorter_windows(shop, pulling, monkeypatch):
    monkeypatch.setattr(database, "MOST_ROWS", 10)
    shop.add(hours(-39, 0), 2)
    pulling.configure(shop.source(backfill="2d"))
    pulling.poll(at(1))
    assert pulling.values() == [2] * 40


def test_a_changed_definition_reloads_in_silence_and_spares_what_was_imported(shop, pulling, receiver):
    pulling.service.load_history("orders", np.array([at(-900, 0)]), np.array([7.0]))
    shop.add(hours(-500, 5), 20, amount=5)
    pulling.configure(shop.source(by="country"))
    pulling.poll(at(6, 1), work=False)

    pulling.configure(shop.source(value="sum(amount)", step="2h", backfill="400h"))
    pulling.poll(at(6, 1))  # It waits for the earlier samples to be stored.
    pulling.poll(at(6, 1))
    (imported, *reloaded) = pulling.values()
    assert (list(pulling.samples()), imported, reloaded) == (["orders"], 7, [200] * 200)
    assert len(pulling.service.sql("SELECT FROM offbeat.source_series")) == 1
    assert receiver.accepted == []


def test_a_slip_in_a_new_definition_costs_no_samples_and_a_longer_backfill_adds_some(shop, pulling):
    shop.add(hours(-9, 0))
    for keys, count in (({"backfill": "5h"}, 5), ({"where": "contry = 'DE'"}, 5), ({"backfill": "8h"}, 8)):
        pulling.configure(shop.source(**keys))
        pulling.poll(at(1))
        assert pulling.values() == [1] * count
    assert pulling.service.sql("SELECT * FROM offbeat.rejected") == []


def test_two_sources_whose_groups_meet_cannot_both_write_them(shop, pulling):
    shop.add(at(0), 2)
    grouped = {"by": "country", "total": False}
    pulling.configure(shop.source(**grouped), shop.source(name="rival", value="sum(amount * 9)", **grouped))
    pulling.poll(at(1))
    assert pulling.values('orders{country="DE"}') == [2]
    assert pulling.state("rival").error.startswith('source orders already writes orders{country="DE"}')


def test_a_worker_that_has_lost_its_lease_writes_nothing(shop, pulling):
    shop.add(at(0))
    pulling.configure(shop.source())
    pulling.poll(at(0, 30))
    pulling.service.sql("UPDATE offbeat.shards SET epoch = epoch + 1")
    with pytest.raises(LeaseLostError):
        pulling.poll(at(1))
    assert pulling.service.sql("SELECT * FROM offbeat.packed_inbox") == []


@pytest.mark.parametrize(
    ("keys", "cause"),
    [
        ({"where": "purge()"}, "read-only transaction"),
        ({"ready": "SELECT purge()"}, "read-only transaction"),
        ({"ready": "SELECT true) AS r; COMMIT; DELETE FROM orders; SELECT * FROM (SELECT true"}, "multiple commands"),
        ({"table": 'orders"; DELETE FROM orders; --'}, "does not exist"),
        ({"by": "country) FROM orders; --"}, "does not exist"),
        ({"time": "country"}, "is not a timestamp"),
        ({"value": "max(country)"}, "not a number"),
    ],
)
def test_the_users_database_is_only_read_and_faults_have_names(shop, pulling, keys, cause):
    shop.add(at(0))
    shop.sql("CREATE FUNCTION purge() RETURNS boolean LANGUAGE sql AS 'DELETE FROM orders RETURNING true'")
    pulling.configure(shop.source(**keys))
    pulling.poll(at(1), work=False)
    assert cause in pulling.state().error
    assert shop.sql("SELECT count(*) FROM orders").fetchone() == (1,)


def test_odd_names_work_as_written(shop, pulling):
    shop.sql('CREATE SCHEMA "My %s"; CREATE TABLE "My %s"."a.""b" ("When:x" timestamptz, "order" int, "Sum" int)')
    shop.sql(f"""INSERT INTO "My %s"."a.""b" VALUES ('{to_datetime(at(0))}', 7, 3)""")
    pulling.configure(shop.source(table='My %s.a."b', time="When:x", by="order", step=None, value="Sum"))
    pulling.poll(at(1))
    assert pulling.samples() == {'orders{order="7"}': {at(0): 3}}


@pytest.mark.parametrize("password", ["hunter2hunter2", "hunter2@hunter2", "hunter2@hunter2/x", "hunter2:x@y:hunter2"])
def test_no_password_reaches_a_log_a_table_or_a_channel(shop, pulling, receiver, caplog, password):
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        pulling.configure(shop.source(url=f"postgresql://me:{password}@127.0.0.1:{closed.getsockname()[1]}/shop"))
        for minute in range(3):
            pulling.poll(at(0, minute))
    assert receiver.statuses == ["firing"]
    assert pulling.state().error in caplog.text
    assert "hunter2" not in f"{pulling.state()} {receiver.accepted} {caplog.text} {pulling.service.settings}"


def test_a_new_password_is_no_new_definition(shop, pulling):
    moved = sqlalchemy.make_url(shop.url).set(password="other").render_as_string(hide_password=False)
    digests = []
    for keys in ({}, {"url": moved, "delay": "9m"}, {"where": "amount > 0"}):
        pulling.configure(shop.source(**keys))
        digests.append(definition_of(pulling.service.settings.sources[0], "UTC"))
    assert digests[0] == digests[1] != digests[2]


def test_windows_grow_back_after_time_outs_even_on_a_table_that_is_always_slow():
    (source,) = read_sources([{"metric": "m", "url": "sqlite:///x", "table": "t", "time": "at", "step": "1h"}])
    pace = Pace(source)
    for _ in range(10):
        pace.failed(max(pace.span, HOUR))
    for _ in range(10):
        pace.succeeded(max(pace.span // HOUR, 1) * HOUR, seconds=40, samples=1)
    assert pace.span > 64 * HOUR
