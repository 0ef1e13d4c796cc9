"""Seeded samples, and writers that send each batch until it is acknowledged, and never again after that."""

import json
import threading
import time
from contextlib import suppress

import httpx
import numpy as np
import psycopg

from offbeat.units import DAY, MINUTE, to_datetime
from tests.support.clock import NOW

HOSTS = 16
HISTORY_STEPS = 2 * DAY // MINUTE
CALM_STEPS = 100  # At the end, so that every incident is over.

_SPIKE_EVERY = 240  # Further apart than flapping.
_STEPS_A_SECOND = 10


class Samples:
    """A sample a minute for each host, up to the present. Writers play them far faster than that."""

    def __init__(self, seed, steps_under_faults):
        random, steps = np.random.default_rng(seed), HISTORY_STEPS + steps_under_faults + CALM_STEPS
        self.times = NOW - MINUTE * np.arange(steps)[::-1]
        season = 100 - 40 * np.cos(2 * np.pi * (self.times % DAY) / DAY)
        self.values = season + random.uniform(-3, 3, (HOSTS, steps))
        for host, phase in enumerate(random.permutation(HOSTS) * _SPIKE_EVERY // HOSTS):
            self.values[host, HISTORY_STEPS + phase : -CALM_STEPS : _SPIKE_EVERY] += 900

    def rows(self, hosts, first, stop):
        return [(str(h), int(self.times[i]), float(self.values[h, i])) for i in range(first, stop) for h in hosts]


def copy_rows(connection, rows, *, backdated=False):
    """Only samples dated after their series first arrived tell anyone, so the history seems to have come in time."""
    columns = "metric, labels, time, value" + ", received_at" * backdated
    with connection.cursor().copy(f"COPY offbeat.inbox ({columns}) FROM STDIN") as copy:
        for host, micros, value in rows:
            moment = to_datetime(micros)
            copy.write_row(["load", json.dumps({"host": host}), moment, value, *[moment] * backdated])


def _insert_rows(connection, rows):
    connection.cursor().executemany(
        "INSERT INTO offbeat.inbox (metric, labels, time, value) VALUES ('load', %s, %s, %s)",
        [(json.dumps({"host": host}), to_datetime(micros), value) for host, micros, value in rows],
    )


class Writers:
    def __init__(self, deployment, samples):
        self.acknowledged, self.retries = [], 0
        self.allowed_steps = HISTORY_STEPS
        self._deployment, self._samples = deployment, samples
        self._stopping, self._holds = threading.Event(), []
        self._client = httpx.Client(base_url=deployment.address, timeout=5)
        self._threads = []

    def __enter__(self):
        ways = [self._by_sql(_insert_rows), self._by_sql(copy_rows), self._by_json, self._by_influx]
        for place, way in enumerate(ways):
            self._in_background(self._write, way, range(place, HOSTS, len(ways)), place < 2)
        return self

    def __exit__(self, *_):
        self._stopping.set()
        for thread in self._threads:
            thread.join()
        self._client.close()

    def hold_next_transaction(self, seconds):
        """Later batches overtake it."""
        self._holds.append(seconds)

    def _in_background(self, target, *arguments):
        thread = threading.Thread(target=target, args=arguments)
        thread.start()
        self._threads.append(thread)

    def _write(self, way, hosts, can_hold):
        sent, sent_at = HISTORY_STEPS, time.monotonic()
        while not self._stopping.wait(0.25):
            # What it was kept from sending comes in one batch, and then some.
            stop = min(self.allowed_steps, sent + round(2 * _STEPS_A_SECOND * (time.monotonic() - sent_at)))
            rows, sent, sent_at = self._samples.rows(hosts, sent, stop), stop, time.monotonic()
            if rows and can_hold and (seconds := self._take_hold()):
                self._in_background(self._send, lambda rows, seconds=seconds: way(rows, seconds), rows)
            elif rows:
                self._send(way, rows)

    def _take_hold(self):
        with suppress(IndexError):
            return self._holds.pop()

    def _send(self, way, rows):
        while True:
            with suppress(psycopg.OperationalError, psycopg.InternalError, httpx.TransportError):
                if way(rows):
                    self.acknowledged.extend(rows)
                    return
            self.retries += 1
            if self._stopping.wait(0.2):
                return

    def _by_sql(self, write):
        def send(rows, hold_seconds=0):
            with psycopg.connect(self._deployment.url) as connection:
                write(connection, rows)
                self._stopping.wait(hold_seconds)
            return True

        return send

    def _by_json(self, rows):
        body = [{"metric": "load", "labels": {"host": h}, "time": micros, "value": v} for h, micros, v in rows]
        return self._client.post("/api/v1/samples", json=body).is_success

    def _by_influx(self, rows):
        lines = "\n".join(f"load,host={host} value={value!r} {micros}" for host, micros, value in rows)
        return self._client.post("/write?precision=us", content=lines).is_success
