"""A worker on a test database, driven by hand, and the database as a user sees it."""

import json
import os
import socket
import subprocess
import sys
import threading
from contextlib import contextmanager, suppress
from itertools import takewhile
from pathlib import Path

import numpy as np
import pandas as pd
import psycopg
from psycopg.rows import namedtuple_row

import offbeat
from offbeat.ingest.batch import Batch
from offbeat.settings import load_settings
from offbeat.store.database import create_engine, transaction
from offbeat.store.directory import Directory
from offbeat.store.inbox import submit
from offbeat.units import to_datetime, to_micros
from offbeat.worker import alerts
from offbeat.worker.schedule import run_through, settle
from offbeat.worker.worker import Worker
from tests.support.series import backtest

OFFBEAT = [sys.executable, "-m", "offbeat"]


def environment(**variables):
    return {**os.environ, "PYTHONPATH": str(Path(offbeat.__file__).parents[1]), **variables}


def run_offbeat(*words, **variables):
    command = [*OFFBEAT, *map(str, words)]
    return subprocess.run(command, env=environment(**variables), capture_output=True, text=True, timeout=200)


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return probe.getsockname()[1]


@contextmanager
def running(*words, **variables):
    """A command that serves HTTP, and its address once it listens."""
    port = free_port()
    variables = environment(OFFBEAT_PORT=str(port), **variables)
    with subprocess.Popen([*OFFBEAT, *words], env=variables, stderr=subprocess.PIPE, text=True) as process:
        try:
            said = list(takewhile(lambda line: "listening on" not in line, process.stderr))
            assert process.poll() is None, "".join(said)
            threading.Thread(target=sys.stderr.writelines, args=(process.stderr,), daemon=True).start()
            yield process, f"http://127.0.0.1:{port}"
        finally:
            process.terminate()
            process.wait(60)


def http_pid(up_pid):
    """Of the process that serves HTTP for `offbeat up`, if there is one."""
    with suppress(FileNotFoundError, ProcessLookupError):
        for child in Path(f"/proc/{up_pid}/task/{up_pid}/children").read_text().split():
            if b"spawn_main" in Path(f"/proc/{child}/cmdline").read_bytes():
                return int(child)
    return None


def deliver(worker):
    run_through(alerts.jobs(worker))


class Service:
    def __init__(self, url, webhook_url, folder):
        self.url = url
        self.config = folder / "offbeat.toml"
        self.config.write_text("")
        self.variables = {
            "OFFBEAT_DATABASE_URL": url,
            "OFFBEAT_NOTIFY": webhook_url,
            "OFFBEAT_CONFIG": str(self.config),
        }
        self.engine = create_engine(url)
        self.connection = psycopg.connect(url, autocommit=True, row_factory=namedtuple_row)
        self._worker = None

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.stop()
        self.connection.close()
        self.engine.dispose()

    @property
    def settings(self):
        return load_settings({}, self.variables)

    @property
    def worker(self):
        self._worker = self._worker or self.new_worker()
        return self._worker

    def new_worker(self, kind="once"):
        worker = Worker(self.engine, self.settings, kind)
        worker.rebalance()
        return worker

    def configure(self, toml):
        self.config.write_text(toml)
        if self._worker:
            self._worker.use(self.settings)

    def stop(self):
        if self._worker:
            self._worker.close()
        self._worker = None

    def crash(self):
        """The worker vanishes without a word, and its lease runs out."""
        self._worker = None
        self.sql("UPDATE offbeat.workers SET seen_at = seen_at - interval '1 minute'")

    def score(self):
        settle(self.worker)

    def compact(self):
        """As if the time for every fold had come."""
        self.sql("UPDATE offbeat.shared_packs SET fold_at = now()")
        self.worker.tidy_all()

    def deliver(self):
        deliver(self.worker)

    def work(self):
        self.score()
        while self.worker.learn():
            pass
        self.deliver()

    def run(self, *words):
        return run_offbeat(*words, **self.variables)

    def sql(self, query, *parameters):
        cursor = self.connection.execute(query, parameters or None)
        return cursor.fetchall() if cursor.description is not None else None

    def insert(self, metric, times, values, labels=None, live=False):
        """With `live`, each sample arrives at its own time, as if it had been streamed then."""
        columns = "metric, labels, time, value" + ", received_at" * live
        with self.connection.cursor().copy(f"COPY offbeat.inbox ({columns}) FROM STDIN") as copy:
            for time, value in zip(np.atleast_1d(times), np.atleast_1d(values), strict=True):
                moment = to_datetime(time)
                copy.write_row([metric, json.dumps(labels or {}), moment, float(value), *[moment] * live])

    def load_history(self, metric, times, values, labels=None):
        with transaction(self.engine) as tx:
            submit(tx, Directory(self.settings), Batch.of_series(metric, labels or {}, times, values), is_history=True)

    def points(self, metric):
        query = "SELECT p.* FROM offbeat.series s, offbeat.points(s.id, '-infinity', 'infinity') p WHERE metric = %s"
        rows = self.sql(query, metric)
        return pd.DataFrame([row._replace(time=to_micros(row.time)) for row in rows])

    def incidents(self, metric):
        query = "SELECT i.* FROM offbeat.incidents i JOIN offbeat.series s ON s.id = series_id WHERE metric = %s"
        return self.sql(query + " ORDER BY started_at", metric)

    def assert_equals_backtest(self, metric, times, values, rule=None):
        stored, wanted = self.points(metric), backtest(times, values, rule)
        np.testing.assert_array_equal(stored.time, times)
        np.testing.assert_array_equal(stored.value, values)
        rounding = np.nan_to_num(0.001 * (wanted["upper"] - wanted["lower"]))
        for name in ("expected", "lower", "upper", "score", "cma", "ema", "trend", "seasonal"):
            column = stored[name].to_numpy(float)
            np.testing.assert_array_equal(np.isnan(column), np.isnan(wanted[name]), name)
            assert not (abs(column - wanted[name]) > (0.001 if name == "score" else rounding)).any(), name
        np.testing.assert_array_equal(stored.anomaly, wanted["reason"] > 0)
        assert [to_micros(row.started_at) for row in self.incidents(metric)] == times[wanted["alert"]].tolist()
