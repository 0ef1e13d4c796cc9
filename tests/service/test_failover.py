"""A database that falls silent, is replaced by its replica, or goes back in time."""

import logging
import subprocess
from contextlib import contextmanager

import httpx
import numpy as np
import psycopg
import pytest
from psycopg.conninfo import make_conninfo

from offbeat.ingest.batch import Batch
from offbeat.store import connection
from offbeat.store.database import DATABASE_ERRORS, ReplacedError, create_engine, explain, is_outage, transaction
from offbeat.store.directory import Directory
from offbeat.store.embedded import embedded_postgres
from offbeat.store.embedded.programs import find_programs
from offbeat.store.inbox import submit
from offbeat.worker import faults
from tests.support.clock import start_clock
from tests.support.relay import Relay
from tests.support.series import END
from tests.support.service import running
from tests.support.waiting import wait_for

STORED = """
SELECT metric, array_agg(value ORDER BY time) FROM offbeat.series s, offbeat.points(s.id, '-infinity', 'infinity')
GROUP BY metric
"""


@pytest.fixture
def relay(database_url):
    with Relay(database_url) as relay:
        yield relay


@pytest.fixture
def engine(relay, monkeypatch):
    monkeypatch.setattr(connection, "SILENT_SECONDS", 0.1)
    engine = create_engine(relay.url)
    yield engine
    engine.dispose()


def sql(tx, statement):
    return tx._connection.execute(statement).fetchall()


def test_a_connection_that_falls_silent_is_given_up_and_its_locks_are_freed(relay, engine):
    def work():
        with transaction(engine) as tx:
            sql(tx, "SELECT FROM offbeat.shards FOR UPDATE")
            relay.fall_silent()
            sql(tx, "SELECT 1")

    with pytest.raises(DATABASE_ERRORS) as failure:
        work()
    assert is_outage(failure.value)
    assert "the server has not answered" in explain(failure.value)
    with transaction(engine) as tx:
        sql(tx, "SELECT set_config('lock_timeout', '60s', true)")
        assert len(sql(tx, "SELECT FROM offbeat.shards FOR UPDATE")) == 16


def test_a_pooled_connection_that_has_fallen_silent_is_replaced_unnoticed(relay, engine):
    for _ in range(2):
        with transaction(engine) as tx:
            assert sql(tx, "SELECT 1") == [(1,)]
        relay.fall_silent()


def test_a_slow_statement_is_waited_for_even_with_no_connection_to_spare(engine, service, monkeypatch):
    monkeypatch.setattr(connection, "SILENT_SECONDS", 0.3)
    with transaction(engine) as tx:
        assert sql(tx, "SELECT 1 FROM pg_sleep(1.6)") == [(1,)]
        service.sql(f"ALTER DATABASE {service.connection.info.dbname} CONNECTION LIMIT 1")
        assert sql(tx, "SELECT 2 FROM pg_sleep(1.6)") == [(2,)]


def test_a_connection_to_a_read_only_server_is_not_kept(service):
    setting = f"ALTER DATABASE {service.connection.info.dbname} SET default_transaction_read_only = "
    for state in ("on", "off"):
        service.sql(setting + state)
        with transaction(service.engine) as tx:
            assert tx.row("is_writable").answer is (state == "off")


def test_of_several_hosts_none_that_is_read_only_is_taken(service):
    host = service.connection.info.host
    service.sql(f"ALTER DATABASE {service.connection.info.dbname} SET default_transaction_read_only = on")
    with pytest.raises(DATABASE_ERRORS, match="session is read-only"):
        create_engine(make_conninfo(service.url, host=f"{host},{host}")).connect()


@pytest.mark.parametrize(("default", "used"), [("off", "on"), ("remote_apply", "remote_apply")])
def test_a_commit_is_durable_whatever_the_servers_default(service, default, used):
    service.sql(f"ALTER DATABASE {service.connection.info.dbname} SET synchronous_commit = {default}")
    with transaction(service.engine) as tx:
        assert sql(tx, "SHOW synchronous_commit") == [(used,)]
    assert service.sql("SELECT relname FROM pg_class WHERE relpersistence = 'u'") == []


def test_ids_that_a_restored_database_hands_out_again_mix_no_series_up(service, superuser_url):
    name, directory = service.connection.info.dbname, Directory(service.settings)

    def push(metric, value):
        with transaction(service.engine) as tx:
            batch = Batch.of_series(metric, {}, np.array([END + value]), np.array([float(value)]))
            submit(tx, directory, batch, is_history=False)

    old_worker = service.worker
    service.connection.close()
    service.engine.dispose()
    with psycopg.connect(superuser_url, autocommit=True) as admin:
        admin.execute(f"CREATE DATABASE {name}_before OWNER owner TEMPLATE {name}")
        push("forgotten", 1)
        admin.execute(f"DROP DATABASE {name} WITH (FORCE)")
        admin.execute(f"ALTER DATABASE {name}_before RENAME TO {name}")
        start_clock(admin, name)
    service.connection = psycopg.connect(service.url, autocommit=True)
    push("new", 2)
    push("forgotten", 3)
    with pytest.raises(ReplacedError):
        old_worker.tick()
    service.stop()
    service.score()
    assert dict(service.sql(STORED)) == {"new": [2], "forgotten": [3]}


def test_an_outage_is_two_lines_however_many_jobs_meet_it(caplog, monkeypatch):
    caplog.set_level(logging.INFO)
    log = faults.FaultLog()

    def run(job, trouble=None):
        with log.watching(job):
            if trouble:
                raise psycopg.OperationalError(trouble)

    with log.watching("hung on an old connection"):
        for job, trouble in [("tick", "lost"), ("learn", None), ("fold", "refused"), (faults.HEARTBEAT, "starting up")]:
            run(job, trouble)
        monkeypatch.setattr(faults, "_SECONDS_OF_CALM", -1)
        for job in ("tick", faults.HEARTBEAT, "fold", faults.HEARTBEAT):
            run(job)
        raise psycopg.OperationalError("timed out")
    assert [line.partition(",")[0] for line in caplog.messages] == [
        "the database is out of service",
        "the database is back",
    ]


@contextmanager
def streaming_replica(primary_url, primary_dir, folder):
    with (primary_dir / "postgres/cluster/pg_hba.conf").open("a") as logins:
        logins.write("local replication offbeat trust\n")
    with psycopg.connect(primary_url) as admin:
        admin.execute("SELECT pg_reload_conf()")
    (folder / "postgres").mkdir(parents=True, mode=0o700)
    with Relay(primary_url) as link:
        copy = [find_programs(None).postgres.with_name("pg_basebackup"), "-R", "-N", "-c", "fast", "-d", link.url]
        wait_for("a copy", lambda: subprocess.run([*copy, "-D", folder / "postgres/cluster"]).returncode == 0)
        with embedded_postgres(folder) as url:
            yield url, link


@pytest.mark.heavy
def test_up_follows_a_failover_to_a_replica_that_lags(tmp_path, receiver, capfd):
    (tmp_path / "offbeat.toml").write_text("[[rule]]\nmax = 50")
    variables = {"OFFBEAT_NOTIFY": receiver.url, "OFFBEAT_CONFIG": str(tmp_path / "offbeat.toml")}

    def push(metric, value):
        return httpx.post(f"{address}/api/v1/samples", json={"metric": metric, "value": value}, timeout=120).is_success

    def insert(url, metric, value):
        with psycopg.connect(url) as writer:
            writer.execute("INSERT INTO offbeat.inbox (metric, value) VALUES (%s, %s)", (metric, value))

    def await_stored(url, wanted):
        def stored():
            with psycopg.connect(url) as reader:
                return dict(reader.execute(STORED).fetchall())

        wait_for("the samples", lambda: sum(map(len, stored().values())) >= sum(map(len, wanted.values())))
        assert stored() == wanted

    with (
        embedded_postgres(tmp_path / "a") as primary,
        Relay(primary) as relay,
        running("up", OFFBEAT_DATABASE_URL=make_conninfo(relay.url), **variables) as (process, address),
        streaming_replica(primary, tmp_path / "a", tmp_path / "b") as (replica, link),
    ):
        assert push("kept", 1)
        await_stored(replica, {"kept": [1]})
        link.lead_to(None)
        link.fall_silent()
        assert push("kept", 2)
        lost = [f"lost_{number}" for number in range(40)]  # More than a sequence skips in a failover.
        assert all(push(metric, 3) for metric in lost)
        insert(primary, "inserted", 4)
        await_stored(primary, {"kept": [1, 2], "inserted": [4]} | {metric: [3] for metric in lost})

        relay.lead_to(replica)
        relay.fall_silent()
        wait_for("the standby", lambda: "read-only" in httpx.get(f"{address}/readyz", timeout=120).text)
        assert not push("kept", 5)
        with psycopg.connect(replica) as admin:
            admin.execute("SELECT pg_promote()")
        new = [f"new_{number}" for number in range(40)]
        wait_for("a write", lambda: push("kept", 6))
        assert all([*(push(metric, 7) for metric in new), *(push(metric, 8) for metric in lost)])
        insert(replica, "inserted", 99)
        await_stored(replica, {"kept": [1, 6], "inserted": [99]} | {m: [7] for m in new} | {m: [8] for m in lost})
        wait_for("the alert", lambda: "inserted rose above its maximum" in str(receiver.accepted))
        said = []
        wait_for("the good news", lambda: said.append(capfd.readouterr().err) or "database is back" in "".join(said))
        assert httpx.get(f"{address}/healthz", timeout=120).is_success
        process.terminate()
        assert process.wait(120) == 0
    assert not any(words in "".join(said) for words in ("Traceback", "will be tried again"))
