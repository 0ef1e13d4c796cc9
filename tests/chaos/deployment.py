"""`offbeat up` and a second worker, on an embedded Postgres that has a small disk to itself."""

import os
import signal
import subprocess
import threading
from contextlib import ExitStack, contextmanager, nullcontext

import httpx
import psycopg

from offbeat.settings import load_settings
from offbeat.store.database import database_url
from tests.chaos.writers import copy_rows
from tests.support.clock import install_clock, start_clock
from tests.support.service import OFFBEAT, environment, free_port, http_pid, run_offbeat
from tests.support.waiting import PATIENCE_SECONDS

RULES = """
[[rule]]
max = 500
no_data = false
notify_within = "7d"
"""
CHANNEL = """
[[notify]]
url = "{url}"
group_by = ["host"]
budget = false
"""


@contextmanager
def small_disk(folder):
    folder.mkdir()
    mounting = subprocess.run(["mount", "-t", "tmpfs", "-o", "size=256m", "tmpfs", folder], capture_output=True)
    assert not mounting.returncode, f"a disk to fill needs root, with the right to mount: {mounting.stderr.decode()}"
    try:
        yield folder
    finally:
        subprocess.run(["umount", "--lazy", folder], check=True)


@contextmanager
def new_database(data_dir, rows):
    """Migrated, on the tests' clock, and with `rows` in its inbox. It runs until the block ends."""
    with database_url(load_settings({"data_dir": str(data_dir)})) as url:
        with psycopg.connect(url, autocommit=True) as admin:
            install_clock(admin)
            start_clock(admin, "offbeat")
            for setting in ("min_wal_size = '32MB'", "max_wal_size = '48MB'"):
                admin.execute(f"ALTER SYSTEM SET {setting}")
        run_offbeat("migrate", "--data-dir", data_dir).check_returncode()
        with psycopg.connect(url) as connection:
            copy_rows(connection, rows, backdated=True)
        yield url


class Command:
    """Kept running as a service manager would. An end that no fault caused, once it has started, is recorded."""

    def __init__(self, name, variables, log):
        self.name, self.log = name, log
        self.own_exits, self.failed_starts = [], 0
        self.running = threading.Event()
        self._variables, self._stopping, self._turn = variables, False, threading.Lock()
        self._start()
        self._keeper = threading.Thread(target=self._keep)
        self._keeper.start()

    def _start(self):
        options = {"env": self._variables, "stderr": subprocess.PIPE, "text": True, "start_new_session": True}
        self.process, self._was_killed = subprocess.Popen([*OFFBEAT, self.name], **options), False

    def _keep(self):
        while True:
            has_started = self._follow_log()
            with self._turn:
                self.running.clear()
                if self._stopping:
                    return
                if has_started and not self._was_killed:
                    self.own_exits.append(f"offbeat {self.name} ended by itself, with code {self.process.returncode}")
                self.failed_starts += not has_started  # It refuses to start while the database is away.
                self._start()

    def _follow_log(self):
        has_started = False
        with self.process, self.log.open("a", buffering=1) as log:
            for line in self.process.stderr:
                log.write(line)
                if "the worker is running" in line:
                    has_started = True
                    self.running.set()
        return has_started

    def kill(self):
        with self._turn:
            self.running.clear()
            self._was_killed = True
            self.process.kill()

    def close(self):
        with self._turn:
            self._stopping = True
            self.process.send_signal(signal.SIGCONT)
            self.process.terminate()
        self._keeper.join(PATIENCE_SECONDS)
        if self._keeper.is_alive():
            self.own_exits.append(f"offbeat {self.name} would not stop")
            os.killpg(self.process.pid, signal.SIGKILL)


class Deployment:
    def __init__(self, folder, webhook_url, history, has_small_disk):
        self._folder, self._webhook_url, self._history = folder, webhook_url, history
        self._disk = small_disk if has_small_disk else nullcontext

    def __enter__(self):
        with ExitStack() as self._stack:
            self.disk = self._stack.enter_context(self._disk(self._folder / "disk"))
            with new_database(self.disk, self._history) as self.url:
                pass
            self._start()  # From here on only the commands keep Postgres running, or start it again.
            self._stack = self._stack.pop_all()
        return self

    def _start(self):
        config, port = self._folder / "offbeat.toml", free_port()
        config.write_text(RULES + CHANNEL.format(url=self._webhook_url))
        self.address = f"http://127.0.0.1:{port}"
        self.variables = {"OFFBEAT_CONFIG": str(config), "OFFBEAT_DATA_DIR": str(self.disk), "OFFBEAT_PORT": str(port)}
        self.commands = []
        for name in ("up", "worker"):
            self.commands.append(Command(name, environment(**self.variables), self._folder / f"{name}.log"))
            self._stack.callback(self.commands[-1].close)
        self.up, self.worker = self.commands

    def __exit__(self, *_):
        self._stack.close()

    def sql(self, query, *parameters):
        with psycopg.connect(self.url, autocommit=True) as connection:
            return connection.execute(query, parameters or None).fetchall()

    def postgres_pid(self):
        return int((self.disk / "postgres/cluster/postmaster.pid").read_text().split()[0])

    def http_pid(self):
        return http_pid(self.up.process.pid)

    def is_serving(self):
        return httpx.get(f"{self.address}/healthz").is_success
