"""The faults, and the moments at which they strike."""

import os
import signal
import threading
import time
from collections import Counter
from contextlib import suppress

import psycopg

from tests.support.waiting import wait_for

_SECONDS_TO_AIM = 1.2
_WRITING = "SELECT pid FROM pg_stat_activity WHERE application_name LIKE 'offbeat%' AND backend_xid IS NOT NULL"
_CLIENTS = "FROM pg_stat_activity WHERE backend_type = 'client backend' AND pid <> pg_backend_pid()"


class SlowArrivals:
    """Stands in for a receiver's queue. It delays each reply, so that a fault can strike before it."""

    def __init__(self):
        self.has_come = threading.Event()

    def put(self, _):
        self.has_come.set()
        time.sleep(0.1)


class Faults:
    def __init__(self, deployment, writers, arrivals, random):
        self._site, self._writers, self._arrivals, self._random = deployment, writers, arrivals, random
        self.moments = Counter()

    def _aim(self):
        """Returns at a chance moment, or as soon as offbeat writes or sends a message."""
        wait_for("either command", lambda: any(command.running.is_set() for command in self._site.commands))
        wanted, pause_seconds = self._random.choice(["chance", "write", "write", "message"]), self._random.random()
        if wanted == "write" and self._sees_a_write():
            self.moments["during a write"] += 1
            return
        self._arrivals.has_come.clear()
        if wanted == "message" and self._arrivals.has_come.wait(_SECONDS_TO_AIM):
            self.moments["during a message"] += 1
            return
        time.sleep(pause_seconds if wanted == "chance" else 0)
        self.moments["by chance"] += 1

    def _sees_a_write(self):
        deadline = time.monotonic() + _SECONDS_TO_AIM
        with suppress(psycopg.OperationalError), psycopg.connect(self._site.url, autocommit=True) as connection:
            while time.monotonic() < deadline:
                if connection.execute(_WRITING).rowcount:
                    return True
                time.sleep(0.004)
        return False

    def _aim_at(self, command):
        wait_for(f"offbeat {command.name} to start", command.running.is_set)
        self._aim()

    def _ask(self, query):
        return wait_for("Postgres", lambda: self._site.sql(query))

    def kill_worker(self):
        self._aim_at(self._site.worker)
        self._site.worker.kill()

    def kill_up(self):
        self._aim_at(self._site.up)
        self._site.up.kill()

    def kill_http_server(self):
        wait_for("the HTTP server", self._site.is_serving)
        self._aim_at(self._site.up)
        pid = wait_for("the HTTP server's process", self._site.http_pid)
        os.kill(pid, self._random.choice([signal.SIGKILL, signal.SIGKILL, signal.SIGTERM]))
        wait_for("the HTTP server to end", lambda: self._site.http_pid() != pid)

    def freeze_worker(self):
        """Until the other one has taken over."""
        command = self._random.choice(self._site.commands)
        self._aim_at(command)
        command.process.send_signal(signal.SIGSTOP)
        try:
            holders = "SELECT FROM offbeat.shards JOIN offbeat.workers w ON w.id = worker_id WHERE name LIKE %s"
            wait_for("a frozen worker's shards", lambda: not self._site.sql(holders, f"%:{command.process.pid}"))
        finally:
            command.process.send_signal(signal.SIGCONT)

    def restart_postgres(self):
        self._signal_postgres(signal.SIGINT)

    def kill_postgres(self):
        self._signal_postgres(signal.SIGKILL)

    def _signal_postgres(self, number):
        [(started_at,)] = self._ask("SELECT pg_postmaster_start_time()")
        self._aim()
        with suppress(FileNotFoundError, ProcessLookupError):  # It has only now died of the last fault.
            os.kill(self._site.postgres_pid(), number)
        wait_for("a new Postgres", lambda: self._site.sql("SELECT pg_postmaster_start_time()") != [(started_at,)])

    def kill_postgres_backend(self):
        """Postgres then ends all the others, and recovers from its log."""
        self._aim()
        [(pid,)] = self._ask(f"SELECT pid {_CLIENTS} AND application_name LIKE 'offbeat%' ORDER BY xact_start LIMIT 1")
        with suppress(ProcessLookupError):
            os.kill(pid, signal.SIGKILL)

    def cut_connections(self):
        with wait_for("Postgres", lambda: psycopg.connect(self._site.url, autocommit=True)) as connection:
            self._aim()
            with suppress(psycopg.OperationalError):
                connection.execute(f"SELECT pg_terminate_backend(pid) {_CLIENTS}")

    def hold_transaction(self):
        self._writers.hold_next_transaction(self._random.uniform(2, 8))
        time.sleep(1)

    def lock_series(self):
        self._aim()
        locking = "DO $$ BEGIN LOCK offbeat.series; PERFORM pg_sleep(1); END $$"
        with suppress(psycopg.OperationalError), psycopg.connect(self._site.url, autocommit=True) as connection:
            connection.execute(locking)

    def fill_disk(self):
        """For the tables, and half of the time for the WAL too, which Postgres does not outlive."""
        filler, is_for_wal = self._site.disk / "filler", self._random.random() < 0.5
        self._aim()
        try:
            with filler.open("wb", buffering=0) as file:
                _fill(file)
                with suppress(psycopg.OperationalError):
                    for _ in range(8 * is_for_wal):
                        self._site.sql("SELECT pg_logical_emit_message(true, 'chaos', ''), pg_switch_wal()")
                for _ in range(10):
                    time.sleep(0.2)
                    _fill(file)
        finally:
            filler.unlink()


def _fill(file):
    with suppress(OSError):
        while True:
            file.write(bytes(1 << 20))


# How many of each a hundred faults hold. Those that cost a restart or a lease are the rarer ones.
MIX = {
    Faults.kill_worker: 9,
    Faults.kill_up: 7,
    Faults.kill_http_server: 8,
    Faults.freeze_worker: 4,
    Faults.restart_postgres: 10,
    Faults.kill_postgres: 10,
    Faults.kill_postgres_backend: 8,
    Faults.cut_connections: 18,
    Faults.hold_transaction: 12,
    Faults.lock_series: 4,
    Faults.fill_disk: 10,
}


def plan(count, random, mix):
    """Each kind at least once, if there is room."""
    chosen = (list(mix) + random.choices(list(mix), list(mix.values()), k=count))[:count]
    random.shuffle(chosen)
    return chosen
