import fcntl
import os
import pwd
import shutil
import signal
import subprocess
from pathlib import Path

import psycopg
import pytest
import sqlalchemy

from offbeat.errors import OffbeatError
from offbeat.store.embedded import embedded_postgres, running_url
from offbeat.store.embedded.lease import Home, is_locked, locked
from offbeat.store.embedded.programs import find_programs
from tests.support.waiting import wait_for


def ask(url, query, **login):
    with psycopg.connect(url, autocommit=True, **login) as connection:
        cursor = connection.execute(query)
        return cursor.fetchone()[0] if cursor.description else None


def home_of(data_dir):
    return Home(data_dir / "postgres")


def server_pid(data_dir):
    return int(home_of(data_dir).pid_file.read_text().split()[0])


def wait_for_exit(data_dir):
    with locked(home_of(data_dir).server_lock, fcntl.LOCK_SH):
        pass


def stopped_cleanly(data_dir):
    home = home_of(data_dir)
    return not is_locked(home.server_lock) and "database system is shut down" in home.log.read_text()


@pytest.fixture(scope="module")
def stopped_cluster(tmp_path_factory):
    folder = tmp_path_factory.mktemp("stopped")
    with embedded_postgres(folder):
        pass
    return folder


@pytest.fixture
def data_dir(stopped_cluster, tmp_path):
    """A copy, as if restored from a backup."""
    yield shutil.copytree(stopped_cluster, tmp_path / "data")
    shutil.rmtree(tmp_path / "data")


def test_data_and_url_outlive_a_restart(data_dir):
    assert running_url(data_dir) is None
    with embedded_postgres(data_dir) as first:
        assert running_url(data_dir) == first
        ask(first, "CREATE TABLE kept AS SELECT 'Größe' AS word")
        assert (home_of(data_dir).cluster / ask(first, "SELECT pg_relation_filepath('kept')")).is_file()
    assert running_url(data_dir) is None
    assert stopped_cleanly(data_dir)

    with embedded_postgres(data_dir) as second:
        assert second == first
        assert ask(second, "SELECT word FROM kept WHERE word ILIKE 'GRÖ%'") == "Größe"


def test_it_is_durable_utf8_and_utc_whatever_the_environment(data_dir, monkeypatch):
    for name, value in {"TZ": "Asia/Tokyo", "LC_ALL": "xx_XX", "PGPORT": "1", "PGDATA": "/nowhere"}.items():
        monkeypatch.setenv(name, value)
    expected = {"server_encoding": "UTF8", "timezone": "UTC", "fsync": "on", "synchronous_commit": "on"}
    with embedded_postgres(data_dir) as url:
        assert {name: ask(url, f"SHOW {name}") for name in expected} == expected


def test_it_is_private_to_its_user(data_dir):
    home_of(data_dir).path.chmod(0o755)
    data_dir.parent.chmod(0o700)
    with embedded_postgres(data_dir) as url:
        assert ask(url, "SHOW listen_addresses") == ""
        assert ask(url, "SHOW unix_socket_directories") == "."  # Inside the folder that is checked next.
        assert home_of(data_dir).path.stat().st_mode & 0o777 == 0o700
        assert data_dir.parent.stat().st_mode & 0o777 == 0o700
        assert home_of(data_dir).pid_file.stat().st_uid not in (0, pwd.getpwnam("nobody").pw_uid)


def test_a_plain_owner_logs_in_with_its_password(data_dir):
    with embedded_postgres(data_dir) as url:
        ask(url, "CREATE ROLE shop LOGIN PASSWORD 'secret'")
        ask(url, "CREATE DATABASE shop OWNER shop")
        owner = sqlalchemy.make_url(url).set(username="shop", password="secret", database="shop")
        assert ask(owner.render_as_string(hide_password=False), "SELECT current_user") == "shop"
        with pytest.raises(psycopg.OperationalError, match="password authentication failed"):
            ask(url, "SELECT 1", user="shop", password="wrong")


def test_a_relative_long_and_oddly_spelled_folder_serves_every_client(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    folder = Path("my data, 100% 'größe' $HOME", "x" * 120)
    with embedded_postgres(folder) as url:
        psql = find_programs(None).postgres.with_name("psql")
        assert subprocess.check_output([psql, url, "-XAtc", "SELECT current_database()"], text=True) == "offbeat\n"
        with sqlalchemy.create_engine(url, poolclass=sqlalchemy.NullPool).connect() as connection:
            assert connection.exec_driver_sql("SELECT 1").scalar() == 1
        assert running_url(tmp_path / folder) == url
    assert not Path(sqlalchemy.make_url(url).query["host"]).is_symlink()


def test_a_short_command_does_not_stop_the_server_under_a_long_one(data_dir, command):
    with embedded_postgres(data_dir) as url:
        pid = server_pid(data_dir)
        assert command(data_dir).communicate()[0].strip() == url
        assert ask(url, "SELECT 1") == 1
        assert server_pid(data_dir) == pid


@pytest.mark.parametrize("killed", [False, True])
def test_the_server_outlasts_the_command_that_started_it(data_dir, command, killed):
    starter = command(data_dir)
    starter.stdout.readline()
    with embedded_postgres(data_dir) as url, psycopg.connect(url) as connection:
        if killed:
            starter.kill()
        starter.communicate()
        assert connection.execute("SELECT 1").fetchone() == (1,)
    wait_for_exit(data_dir)
    assert stopped_cleanly(data_dir)


def test_commands_that_race_to_an_empty_folder_share_one_server(tmp_path, command):
    racers = [command(tmp_path) for _ in range(3)]
    assert {racer.stdout.readline().strip() for racer in racers} == {running_url(tmp_path)}
    for racer in racers:
        racer.stdin.close()
    assert [racer.wait() for racer in racers] == [0, 0, 0]
    assert stopped_cleanly(tmp_path)


@pytest.mark.parametrize("fatal", [signal.SIGTERM, signal.SIGKILL, signal.SIGHUP])
def test_the_server_stops_when_its_last_user_is_killed(data_dir, command, fatal):
    user = command(data_dir)
    assert user.stdout.readline()
    os.killpg(user.pid, fatal)
    wait_for_exit(data_dir)
    assert stopped_cleanly(data_dir)


def test_a_forked_child_does_not_keep_the_server_of_a_killed_user_up(data_dir, command):
    user = command(data_dir, "fork")
    assert user.stdout.readline()
    user.kill()
    wait_for_exit(data_dir)
    assert stopped_cleanly(data_dir)


def test_ctrl_c_leaves_the_server_up_until_the_command_has_finished(data_dir, command):
    user = command(data_dir)
    user.stdout.readline()
    os.killpg(user.pid, signal.SIGINT)
    assert user.stdout.readline() == "still served\n"
    assert user.wait() == 0
    assert stopped_cleanly(data_dir)


def test_a_killed_server_comes_back_by_itself_with_its_committed_rows(data_dir):
    with embedded_postgres(data_dir) as url:
        ask(url, "CREATE TABLE kept AS SELECT 7 AS number")
        with locked(home_of(data_dir).turn_lock):
            os.kill(server_pid(data_dir), signal.SIGKILL)
            wait_for_exit(data_dir)
            assert running_url(data_dir) is None
        assert wait_for("the server", lambda: ask(url, "SELECT number FROM kept")) == 7
    assert stopped_cleanly(data_dir)


def test_pid_files_that_name_a_live_stranger_neither_block_a_start_nor_harm_it(data_dir, tmp_path):
    with embedded_postgres(tmp_path / "other") as other:
        for name in ("postmaster.pid", ".s.PGSQL.5432.lock"):
            shutil.copy(home_of(tmp_path / "other").cluster / name, home_of(data_dir).cluster)
        with embedded_postgres(data_dir) as url:
            assert ask(url, "SELECT 1") == 1
        assert ask(other, "SELECT 1") == 1


def test_a_half_made_cluster_is_made_again(tmp_path):
    (tmp_path / "postgres/cluster.new/base").mkdir(parents=True)
    with embedded_postgres(tmp_path) as url:
        assert ask(url, "SELECT current_database()") == "offbeat"


def test_a_server_that_cannot_start_says_why(data_dir):
    with embedded_postgres(data_dir) as url:
        ask(url, "ALTER SYSTEM SET shared_preload_libraries = 'absent'")
    with pytest.raises(OffbeatError, match=r"did not start: .*absent.*server\.log"), embedded_postgres(data_dir):
        pass


def test_a_cluster_of_another_version_names_the_programs_it_needs(data_dir):
    (home_of(data_dir).cluster / "PG_VERSION").write_text("15\n")
    with pytest.raises(OffbeatError, match=r"OFFBEAT_POSTGRES_BIN .* Postgres 15"), embedded_postgres(data_dir):
        pass


def test_a_file_in_place_of_the_folder_is_named(tmp_path):
    (tmp_path / "file").touch()
    with pytest.raises(OffbeatError, match=r"Not a directory.*OFFBEAT_DATA_DIR"), embedded_postgres(tmp_path / "file"):
        pass


def test_errors_of_the_caller_pass_through_unchanged(data_dir):
    with pytest.raises(FileNotFoundError), embedded_postgres(data_dir):
        (data_dir / "absent.csv").read_text()
    assert stopped_cleanly(data_dir)


def test_a_folder_that_another_user_has_made_is_not_used(tmp_path, monkeypatch):
    (tmp_path / "postgres").mkdir()
    monkeypatch.setattr("os.geteuid", lambda: tmp_path.stat().st_uid + 1)
    with pytest.raises(OffbeatError, match="belongs to another user"), embedded_postgres(tmp_path):
        pass
