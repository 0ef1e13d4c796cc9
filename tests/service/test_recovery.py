"""Restarts, outages, upgrades and backups."""

import os
import signal
from concurrent.futures import ThreadPoolExecutor

import httpx
import numpy as np
import psycopg
import pytest

from offbeat.rules import Rule
from offbeat.store.database import create_engine
from offbeat.store.embedded import embedded_postgres
from offbeat.store.embedded.programs import find_programs
from offbeat.store.schema import migrate
from offbeat.units import DAY, HOUR
from offbeat.worker import turns
from tests.support.command import offbeat
from tests.support.series import END, TODAY, daily
from tests.support.service import Service, free_port, http_pid, running
from tests.support.waiting import wait_for

UPGRADE = "UPDATE offbeat.alembic_version SET version_num = '9999'"


def contents(url):
    with psycopg.connect(url) as connection:
        connection.execute("SET timezone = 'UTC'")
        tables = connection.execute("SELECT tablename FROM pg_tables WHERE schemaname = 'offbeat'").fetchall()
        return {name: sorted(connection.execute(f"SELECT t::text FROM offbeat.{name} t")) for (name,) in tables}


def test_a_restart_on_friday_changes_nothing_at_the_weekend(service, receiver):
    monday = TODAY - (TODAY // DAY + 3) % 7 * DAY
    times = np.arange(monday - 49 * DAY, monday, HOUR)
    values = np.where((times - monday) // DAY % 7 < 5, 800, 150) + np.random.default_rng(0).normal(0, 10, len(times))
    friday_noon = len(times) - 60
    service.load_history("load", times[: friday_noon - 6], values[: friday_noon - 6])
    service.configure("[[rule]]\nnotify_within = '30d'")
    service.work()
    service.sql("UPDATE offbeat.series SET created_at = offbeat.moment(%s)", int(times[0]))
    for first in range(friday_noon - 6, len(times), 6):
        if first == friday_noon:
            service.crash()
        service.insert("load", times[first : first + 6], values[first : first + 6], live=True)
        service.work()
    service.assert_equals_backtest("load", times, values)
    assert service.points("load").expected[-48:].between(120, 180).all()
    assert receiver.attempts == []


def test_a_full_disk_is_no_fault_of_the_series_that_was_catching_up(service, monkeypatch):
    def fail(*_):
        raise psycopg.errors.DiskFull

    times, values = daily(1)
    service.load_history("load", times, values)
    with monkeypatch.context() as patch:
        patch.setattr(turns, "take_turn", fail)
        with pytest.raises(psycopg.errors.DiskFull):
            service.score()
    service.score()
    service.assert_equals_backtest("load", times, values)


def test_migrations_at_once_are_safe_whatever_the_default_isolation(empty_database_url):
    engines = [
        create_engine(f"{empty_database_url}&options=-cdefault_transaction_isolation%3Dserializable") for _ in "ab"
    ]
    with psycopg.connect(empty_database_url, autocommit=True) as gate, ThreadPoolExecutor() as threads:
        gate.execute("SELECT pg_advisory_lock(hashtext('offbeat.migrate'))")
        runs = [threads.submit(migrate, engine) for engine in engines]
        wait_for("both", lambda: gate.execute("SELECT FROM pg_locks WHERE NOT granted").rowcount == 2)
        gate.close()
        assert sorted(run.result() for run in runs) == [False, True]
    for engine in engines:
        engine.dispose()


@pytest.mark.parametrize(
    "line",
    [
        *["migrate", "serve", "worker", "worker --once", "status", "incidents", "ack 1", "resolve 1", "silence"],
        *["feedback 1 normal", "import load.csv", "export {a='b'} --out x.csv", "analyze {a='b'}"],
        *["backtest {a='b'} --out x", "forecast {a='b'} --horizon 1 --out x", "backup x", "restore load.csv"],
        *["relearn {a='b'}", "delete {a='b'} --yes"],
    ],
)
def test_every_command_refuses_a_newer_database(database_url, tmp_path, monkeypatch, line):
    with psycopg.connect(database_url) as connection:
        connection.execute(UPGRADE)
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("OFFBEAT_PORT", str(free_port()))
    (tmp_path / "load.csv").write_text("time,value\n2026-01-01,9\n")
    ending = offbeat(*line.split(), "--database-url", database_url)
    assert ending.status == 1
    assert "newer than this offbeat's; upgrade offbeat" in ending.errors


@pytest.mark.heavy
def test_up_outlives_its_http_server_in_an_outage_and_stops_for_a_newer_schema(service, superuser_url, capfd):
    database = service.connection.info.dbname
    with (
        running("up", **service.variables) as (process, address),
        psycopg.connect(superuser_url, autocommit=True) as admin,
    ):
        admin.execute(f"ALTER DATABASE {database} ALLOW_CONNECTIONS false")
        service.config.write_text("[[half written")
        killed = http_pid(process.pid)
        os.kill(killed, signal.SIGABRT)
        wait_for("another server", lambda: http_pid(process.pid) not in (None, killed))
        assert httpx.get(f"{address}/readyz", timeout=120).status_code == 503
        admin.execute(f"ALTER DATABASE {database} ALLOW_CONNECTIONS true")
        assert httpx.get(f"{address}/readyz", timeout=120).status_code == 200
        service.sql(UPGRADE)
        assert process.wait(120) == 1
    wait_for("its last words", lambda: "upgrade offbeat" in capfd.readouterr().err)
    service.config.write_text("")
    assert "upgrade offbeat" in service.run("up", "--port", free_port()).stderr


def test_a_restored_backup_has_every_row_and_goes_on_as_the_original_would(
    service, receiver, empty_database_url, tmp_path, monkeypatch
):
    monkeypatch.setenv("OFFBEAT_POSTGRES_BIN", str(find_programs(None).postgres.parent))
    service.configure("[[rule]]\nmax = 500")
    times, values = daily(3)
    values[-40] = 900
    service.insert("load", times[:-39], values[:-39], live=True)
    service.work()
    service.compact()
    service.stop()
    service.insert("load", times[-39:-30], values[-39:-30], live=True)
    service.load_history("load", times[-30:-20], values[-30:-20])
    hosts = "INSERT INTO offbeat.inbox SELECT 'm', jsonb_build_object('n', n), now(), 1 FROM generate_series(1, 99) n"
    service.sql(hosts)
    service.load_history("m", np.array([END]), np.array([1.0]), {"n": "text"})

    assert offbeat("backup", tmp_path / "backup", "--database-url", service.url).status == 0
    assert offbeat("restore", tmp_path / "backup", "--database-url", empty_database_url).status == 0
    assert contents(empty_database_url) == contents(service.url)
    assert "overwrites nothing" in offbeat("restore", tmp_path / "backup", "--database-url", empty_database_url).errors

    (tmp_path / "restored").mkdir()
    with Service(empty_database_url, receiver.url, tmp_path / "restored") as restored:
        restored.configure("[[rule]]\nmax = 500")
        restored.insert("load", times[-20:], values[-20:], live=True)
        restored.work()
        restored.assert_equals_backtest("load", times, values, Rule().updated({"max": 500}))
        assert restored.sql(
            "SELECT bool_and(shard = offbeat.shard_of(metric, labels)), count(*) FROM offbeat.series"
        ) == [(True, 101)]
    assert receiver.statuses == ["firing", "resolved"]
    assert len({body["groupKey"] for body in receiver.accepted}) == 1


@pytest.mark.heavy
def test_the_embedded_database_is_backed_up_with_no_pg_dump_on_the_path(tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", "")
    old, new, backup = tmp_path / "old", tmp_path / "new", tmp_path / "backup"
    with embedded_postgres(old) as url, psycopg.connect(url, autocommit=True) as connection:
        assert offbeat("migrate", "--data-dir", old).status == 0
        connection.execute("INSERT INTO offbeat.inbox (metric, value) VALUES ('m', 1); CREATE TABLE own AS SELECT 7")
        assert offbeat("backup", backup, "--data-dir", old).status == 0
        before = contents(url)
    assert backup.stat().st_mode & 0o077 == 0
    (tmp_path / "cut").write_bytes(backup.read_bytes()[:-200])
    assert "pg_restore: error" in offbeat("restore", tmp_path / "cut", "--data-dir", new).errors
    assert offbeat("restore", backup, "--data-dir", new).status == 0
    with embedded_postgres(new) as url, psycopg.connect(url) as connection:
        assert (contents(url), connection.execute("TABLE own").fetchall()) == (before, [(7,)])


def test_a_backup_that_fails_spares_the_last_one(database_url, tmp_path, monkeypatch):
    (tmp_path / "backup").write_text("the last one")
    (tmp_path / "pg_dump").write_text('#!/bin/sh\necho "pg_dump: error: no room for $*" >&2; exit 1')
    (tmp_path / "pg_dump").chmod(0o755)
    monkeypatch.setenv("OFFBEAT_POSTGRES_BIN", str(tmp_path))
    error = offbeat("backup", tmp_path / "backup", "--database-url", database_url).errors
    assert "no room" in error
    assert "secret" not in error
    assert (tmp_path / "backup").read_text() == "the last one"
    assert sorted(path.name for path in tmp_path.iterdir()) == ["backup", "pg_dump"]
    assert "is not a file" in offbeat("backup", tmp_path, "--database-url", database_url).errors
    assert "cannot write" in offbeat("backup", tmp_path / "no/folder", "--database-url", database_url).errors
