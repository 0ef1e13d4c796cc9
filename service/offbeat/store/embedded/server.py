"""Starting the server, and waiting until it answers."""

import threading
import time
from pathlib import Path

from psycopg import pq

from offbeat.errors import OffbeatError
from offbeat.store.embedded import cluster
from offbeat.store.embedded.account import server_account, spawn
from offbeat.store.embedded.address import PORT
from offbeat.store.embedded.lease import POLL_SECONDS, Home, is_locked, locked
from offbeat.store.embedded.programs import find_programs

START_SECONDS = 600  # Recovery from a crash may have gigabytes of WAL to replay.

# On the command line, where no configuration file overrides them. The socket's folder is relative to the cluster, so
# the cluster's path may have any length.
_PRIVATE = ["--listen_addresses=", "--unix_socket_directories=.", "--unix_socket_permissions=0700", f"--port={PORT}"]


def answers(url: str) -> bool:
    return pq.PGconn.ping(f"{url}&connect_timeout=5".encode()) == pq.Ping.OK


def start_or_join(home: Home, url: str, bin_dir: Path | None) -> None:
    if _comes_up(home, url):
        return
    _start(home, bin_dir)
    if not _comes_up(home, url):
        raise OffbeatError(f"the embedded Postgres did not start: {cluster.last_complaint(home.log)}")


def _comes_up(home: Home, url: str) -> bool:
    """Wait until the server answers, or until no Postgres process is left."""
    deadline = time.monotonic() + START_SECONDS
    while is_locked(home.server_lock):
        # Knocking any earlier would fill the log with refusals.
        if _says_ready(home) and answers(url):
            return True
        if time.monotonic() > deadline:
            raise OffbeatError(f"the embedded Postgres has not answered in {START_SECONDS} s (see {home.log})")
        time.sleep(POLL_SECONDS)
    return False


def _says_ready(home: Home) -> bool:
    try:
        return home.pid_file.read_bytes().rstrip().endswith(b"ready")
    except FileNotFoundError:
        return False


def _start(home: Home, bin_dir: Path | None) -> None:
    account = server_account()
    programs = find_programs(bin_dir)
    if home.log.exists():
        home.log.replace(home.path / "server.previous.log")
    with locked(home.server_lock) as lock:
        cluster.prepare(home, programs, lock)
        postgres = spawn([programs.postgres, *_PRIVATE], account, home.cluster, lock, home.log)
    # Whichever command leaves last stops it, but only its parent can reap it.
    threading.Thread(target=postgres.communicate, name="postgres-reaper", daemon=True).start()
