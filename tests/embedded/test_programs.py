import subprocess
from concurrent.futures import ThreadPoolExecutor

import psycopg
import pytest

from offbeat.errors import OffbeatError
from offbeat.store.embedded import embedded_postgres, programs


def test_a_named_folder_of_programs_is_used_and_nothing_is_installed(tmp_path, monkeypatch):
    bin_dir = programs.find_programs(None).postgres.parent
    monkeypatch.delattr(programs, "install")
    with embedded_postgres(tmp_path, bin_dir) as url, psycopg.connect(url) as connection:
        assert connection.info.server_version // 10_000 == programs.INSTALLED_MAJOR


def test_a_folder_without_the_programs_is_named(tmp_path):
    with pytest.raises(OffbeatError, match=r"has no program named postgres.*OFFBEAT_POSTGRES_BIN"):
        programs.find_programs(tmp_path)


@pytest.mark.parametrize(
    ("script", "complaint"),
    [("echo 'postgres (PostgreSQL) 14.9'", "Postgres 14, and 15 or newer"), ("echo no libicu >&2", "no libicu")],
)
def test_programs_that_will_not_do_are_refused(tmp_path, script, complaint):
    for name in ("postgres", "initdb"):
        (tmp_path / name).write_text(f"#!/bin/sh\n{script}\n")
        (tmp_path / name).chmod(0o755)
    with pytest.raises(OffbeatError, match=complaint):
        programs.find_programs(tmp_path)


def test_a_failed_install_names_the_ways_out_and_leaves_nothing(tmp_path):
    with pytest.raises(OffbeatError, match=r"^cannot install Postgres .*OFFBEAT_DATABASE_URL.*OFFBEAT_POSTGRES_BIN.*$"):
        programs.install(tmp_path / "cache", channel=(tmp_path / "no-channel").as_uri())
    assert [path.name for path in (tmp_path / "cache").iterdir()] == ["install.lock"]


@pytest.mark.heavy
def test_racing_installs_download_once_over_the_remains_of_an_interrupted_one(tmp_path, capfd):
    (tmp_path / "installing/prefix/bin").mkdir(parents=True)
    with ThreadPoolExecutor() as pool:
        [bin_dir] = set(pool.map(programs.install, [tmp_path] * 2))
    assert len(capfd.readouterr().err.splitlines()) == 1
    assert subprocess.check_output([bin_dir / "pg_config", "--bindir"], text=True).strip() == str(bin_dir)
