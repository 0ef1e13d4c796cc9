"""The fleet's samples as binary COPY rows for the inbox, and a writer that sends them as the clock goes."""

import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np
import psycopg
from numpy.typing import NDArray

from benchmarks.scale.seeding import METRICS_A_HOST, Seeded
from offbeat.store import binary
from offbeat.units import MINUTE, SECOND


class Writer:
    """Each host reports all its metrics once a minute, at a second of its own, each with a time of its own."""

    def __init__(self, url: str, seeded: Seeded, *, scattered: bool = False) -> None:
        self.connection = psycopg.connect(url, autocommit=True)
        self.shapes, self.minute = seeded.shapes, seeded.last_minute
        self.ids = np.arange(1, seeded.series + 1)
        hosts, metrics = np.divmod(self.ids - 1, METRICS_A_HOST)
        self.metrics = np.array([b"node_metric_%02d" % n for n in range(METRICS_A_HOST)])[metrics]
        labels = b'\1{"host": "host-%06d", "region": "region-%02d"}'  # Binary jsonb starts with its version.
        self.labels = np.array([labels % (n, n % 12) for n in range(hosts[-1] + 1)])[hosts]
        random = np.random.default_rng(1)
        self.seconds = random.integers(0, 60, seeded.series)[self.ids - 1 if scattered else hosts]
        self._offsets = self.seconds * SECOND + random.integers(0, 1000, seeded.series) * 1000
        self.spikes: dict[tuple[int, int], float] = {}  # By minute and series: the clock just before its COPY.
        self.late_seconds = 0.0

    def next_minute(self) -> NDArray[np.float64]:
        self.minute += 1
        values = self.shapes.at(self.minute)[self.ids % self.shapes.count]
        values[[series_id - 1 for minute, series_id in self.spikes if minute == self.minute]] *= 50
        return values

    def rows(self, values: NDArray[np.float64], chosen: NDArray[np.int64] | slice = slice(None)) -> bytes:
        times = binary.as_times(self.minute * MINUTE + self._offsets[chosen])
        names = {"metric": self.metrics[chosen], "labels": self.labels[chosen]}
        return binary.encode_columns({**names, "time": times, "value": values[chosen]})

    def copy(self, rows: bytes) -> None:
        statement = "COPY offbeat.inbox (metric, labels, time, value) FROM STDIN (FORMAT binary)"
        with self.connection.cursor().copy(statement) as copy:
            for part in (b"PGCOPY\n\xff\r\n\0" + bytes(8), rows, b"\xff\xff"):
                copy.write(part)

    def send_minute(self) -> None:
        self.copy(self.rows(self.next_minute()))

    def unscored(self) -> int:
        """At least this many: a series that is catching up counts as one."""
        query = "SELECT (SELECT count(*) FROM offbeat.inbox) + (SELECT count(*) FROM offbeat.catch_ups)"
        return self.connection.execute(query).fetchone()[0]

    def wait_until_scored(self) -> None:
        while self.connection.execute("SELECT FROM offbeat.inbox LIMIT 1").fetchall() or self.unscored():
            time.sleep(0.05)

    @contextmanager
    def streaming(self) -> Iterator[None]:
        stop = threading.Event()
        thread = threading.Thread(target=self._stream, args=(stop,))
        thread.start()
        try:
            yield
        finally:
            stop.set()
            thread.join()

    def _stream(self, stop: threading.Event) -> None:
        by_second = [np.flatnonzero(self.seconds == second) for second in range(60)]
        due, random = time.perf_counter(), np.random.default_rng(2)
        while True:
            values = self.next_minute()
            for second, chosen in enumerate(by_second):
                rows, due = self.rows(values, chosen), due + 1
                send_at = due + random.random()  # Or it would keep step with the tick.
                if stop.wait(send_at - time.perf_counter()):
                    return
                for minute, series_id in self.spikes:
                    if minute == self.minute and self.seconds[series_id - 1] == second:
                        self.spikes[minute, series_id] = time.perf_counter()
                self.copy(rows)
                self.late_seconds = max(self.late_seconds, time.perf_counter() - send_at)
