"""The commands, run as a user runs them."""

import signal
import socket
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from pathlib import Path

import httpx
import numpy as np
import pandas as pd
import psycopg
import pytest
from alembic.script import ScriptDirectory

from offbeat.shipped import MIGRATIONS
from offbeat.store.database import REVISION, create_engine
from offbeat.store.schema import migrate
from offbeat.units import SECOND
from tests.conftest import url_as
from tests.support.series import daily
from tests.support.service import environment, run_offbeat, running
from tests.support.waiting import wait_for

COLUMNS = "SELECT table_name, column_name, data_type FROM information_schema.columns WHERE table_schema = 'offbeat'"


def test_alembic_and_migrate_make_the_same_schema(empty_database_url, service):
    command = [sys.executable, "-m", "alembic", "upgrade", "head"]
    variables = environment(OFFBEAT_DATABASE_URL=empty_database_url)
    subprocess.run(command, cwd=Path(__file__).parents[2], env=variables, check=True)
    with psycopg.connect(empty_database_url) as connection:
        assert sorted(connection.execute(COLUMNS)) == sorted(service.sql(COLUMNS))
    assert "up to date" in run_offbeat("migrate", "--database-url", empty_database_url).stdout
    assert ScriptDirectory(MIGRATIONS).get_current_head() == REVISION


def test_two_migrations_at_once_are_safe(empty_database_url):
    with ThreadPoolExecutor(2) as threads:
        runs = list(threads.map(lambda _: run_offbeat("migrate", OFFBEAT_DATABASE_URL=empty_database_url), range(2)))
    assert [(run.returncode, run.stderr) for run in runs] == [(0, "")] * 2
    engine = create_engine(empty_database_url)
    assert not migrate(engine)
    engine.dispose()


def assert_fails_in_one_line(done, cause):
    assert done.returncode != 0
    assert cause in done.stderr
    assert len(done.stderr.splitlines()) == 1
    assert "hush" not in done.stderr


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        (["status", "--database-url", "mysql://me:hush@db/shop"], "not of the form postgresql://"),
        (["status", "--database-url", "postgresql://me:p@hush@db/shop"], "%40"),
        (["migrate", "--database-url", "postgresql://me:hush@/shop?host=/no/such/folder"], "No such file"),
        (["worker", "--config", "missing.toml"], "missing.toml: No such file"),
        (["up", "--host", "0.0.0.0"], "needs OFFBEAT_TOKEN"),
        (["database-url", "--data-dir", "/no/such/folder"], "not running"),
        (["wroker"], "invalid choice"),
    ],
)
def test_a_wrong_setting_gives_one_line(words, cause):
    assert_fails_in_one_line(run_offbeat(*words), cause)


def test_a_schema_of_another_age_is_refused(empty_database_url, service):
    assert_fails_in_one_line(run_offbeat("status", OFFBEAT_DATABASE_URL=empty_database_url), "offbeat migrate")
    service.sql("UPDATE offbeat.alembic_version SET version_num = '9999'")
    assert_fails_in_one_line(service.run("migrate"), "upgrade offbeat")


def test_a_taken_port_gives_one_line(service):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        assert_fails_in_one_line(service.run("up", "--port", taken.getsockname()[1]), "already in use")


def test_import_loads_and_scores_the_good_files_in_silence(service, receiver, tmp_path):
    times, values = daily(6)
    values[-1] += 200
    pd.DataFrame({"timestamp": times // SECOND, "value": values}).to_csv(tmp_path / "load.csv", index=False)
    done = service.run("import", tmp_path / "missing.csv", tmp_path / "load.csv", tmp_path / "load.csv")
    assert_fails_in_one_line(done, "missing.csv")
    assert f"{len(times)} samples of 1 series" in done.stdout
    service.assert_equals_backtest("load", times, values)
    service.work()
    assert (receiver.attempts, service.sql("SELECT FROM offbeat.rejected")) == ([], [])


def test_worker_once_scores_and_sends_and_status_tells(service, receiver):
    assert "unhealthy: no worker has run" in service.run("status").stdout
    service.configure("[[rule]]\nmax = 5")
    service.sql("INSERT INTO offbeat.inbox (metric, value) VALUES ('m', 9), ('m', 'NaN')")
    receiver.status = 500
    assert service.run("worker", "--once").returncode == 0
    failing = service.run("status")
    assert failing.returncode == 1
    assert "notify-1 are failing: HTTP 500" in failing.stdout
    assert "value is not finite: 1" in failing.stdout

    receiver.status = 200
    assert service.run("worker", "--once").returncode == 0
    assert receiver.statuses == ["firing"]
    assert service.run("status").returncode == 0


def test_the_roles_can_do_their_job_and_no_more(service, superuser_url):
    database = service.connection.info.dbname
    with psycopg.connect(superuser_url, dbname=database, autocommit=True) as admin:
        for _ in range(2):
            admin.execute(run_offbeat("roles").stdout)
        for role in ("reader", "writer"):
            admin.execute(f"CREATE ROLE {role} LOGIN PASSWORD 'secret' IN ROLE offbeat_{role}")
    write = "INSERT INTO offbeat.inbox (metric, value) VALUES ('m', 1)"
    read = "SELECT FROM offbeat.series, offbeat.incidents, offbeat.points(1, '-infinity', 'infinity')"
    for role, allowed, denied in (("writer", write, read), ("reader", read, write)):
        with closing(psycopg.connect(url_as(superuser_url, role, database), autocommit=True)) as connection:
            connection.execute(allowed)
            with pytest.raises(psycopg.errors.InsufficientPrivilege):
                connection.execute(denied)


def test_up_sends_a_live_spike_and_stops_cleanly(service, receiver):
    [now] = service.sql("SELECT offbeat.micros(now()) AS micros")[0]
    service.load_history("load", *daily(3, end=now - SECOND, step=60 * SECOND))
    with running("up", **service.variables) as (process, address):
        assert httpx.get(f"{address}/healthz").status_code == 200
        service.insert("load", now, np.float64(900))
        assert "load rose to 900" in receiver.arrivals.get(timeout=60)["commonAnnotations"]["summary"]
        process.send_signal(signal.SIGTERM)
        assert process.wait(60) == 0
    assert receiver.statuses == ["firing"]
    with running("serve", **service.variables) as (_, address):
        assert httpx.get(f"{address}/healthz").status_code == 503


def test_the_demo_starts_its_own_database_and_raises_a_live_incident(receiver, tmp_path):
    variables = {"OFFBEAT_DATA_DIR": str(tmp_path), "OFFBEAT_NOTIFY": receiver.url}
    with running("demo", **variables) as (demo, _):
        # Its database is on the real clock. The drop is plain at any hour, but need not be the first news.
        wait_for("the demo's outage", lambda: "demo_checkouts dropped" in str(receiver.accepted))
        with psycopg.connect(run_offbeat("database-url", **variables).stdout.strip()) as connection:
            assert ("demo_co2_ppm",) in connection.execute("SELECT metric FROM offbeat.series").fetchall()
        demo.send_signal(signal.SIGINT)  # To it alone, as a supervisor sends it, and not to its HTTP process too.
        assert demo.wait(60) == 0
    assert run_offbeat("database-url", **variables).returncode == 1


def test_an_import_without_the_workers_rules_leaves_the_scoring_to_it(service, tmp_path):
    service.configure("[[rule]]\nmax = 5")
    service.score()
    service.stop()
    (tmp_path / "load.csv").write_text("time,value\n2026-01-01,9\n")
    assert "queued" in run_offbeat("import", tmp_path / "load.csv", OFFBEAT_DATABASE_URL=service.url).stdout
    service.score()
    assert [row.kind for row in service.incidents("load")] == ["above max"]
