"""A user's database, and sources polled by hand at a chosen time."""

import json

import numpy as np
import psycopg

from offbeat.selectors import series_name
from offbeat.units import HOUR, MINUTE, to_datetime, to_micros
from offbeat.worker.sources.poller import Poller
from tests.support.clock import NOW

# The database's clock decides what is live, so scenes play near its present.
THIS_HOUR = NOW // HOUR * HOUR
EARLIER = THIS_HOUR - 6 * HOUR


def hours(first, last):
    """The starts of buckets, counted from EARLIER, both included."""
    return [EARLIER + hour * HOUR for hour in range(first, last + 1)]


def at(hour, minute=5):
    return EARLIER + hour * HOUR + minute * MINUTE


def toml(*sources):
    def written(value):
        if isinstance(value, dict):
            return "{" + ", ".join(f"{json.dumps(key)} = {json.dumps(item)}" for key, item in value.items()) + "}"
        return json.dumps(value)

    lines = (["[[source]]", *(f"{k} = {written(v)}" for k, v in keys.items() if v is not None)] for keys in sources)
    return "".join(f"{line}\n" for table in lines for line in table)


class Shop:
    def __init__(self, url):
        self.url = url
        self.connection = psycopg.connect(url, autocommit=True)
        self.sql(
            "CREATE TABLE orders (created_at timestamptz, country text, amount float8, updated_at timestamptz);"
            "CREATE INDEX ON orders (created_at)"
        )

    def sql(self, query, *parameters):
        return self.connection.execute(query, parameters or None)

    def add(self, times, counts=1, country="DE", amount=1.0, updated_at=None):
        """`counts` orders at each of `times`."""
        self.sql(
            "INSERT INTO orders SELECT at, %s, %s, coalesce(%s, at)"
            " FROM unnest(%s::timestamptz[], %s::int[]) AS given (at, n), generate_series(1, n)",
            country,
            amount,
            updated_at and to_datetime(updated_at),
            [to_datetime(moment) for moment in np.atleast_1d(times)],
            np.broadcast_to(counts, np.atleast_1d(times).shape).tolist(),
        )

    def source(self, **keys):
        return {"metric": "orders", "url": self.url, "table": "orders", "time": "created_at", "step": "1h", **keys}


class Pulling:
    def __init__(self, service):
        self.service = service
        self._pollers = []

    def configure(self, *sources, before=""):
        self.service.configure(before + toml(*sources))
        settings = self.service.settings
        self._pollers = [Poller(self.service.engine, s, settings, will_retry=True) for s in settings.sources]

    def poll(self, now, work=True):
        worker = self.service.worker
        waits = [poller.poll(worker.settings, worker.leases, now) for poller in self._pollers]
        if work:
            self.service.score()
            self.service.deliver()
        return waits

    def samples(self):
        """By the name of each series, its values by time."""
        found = {}
        query = "SELECT metric, labels, time, value FROM offbeat.series s, offbeat.points(id, '-infinity', 'infinity')"
        for row in self.service.sql(query + " ORDER BY time"):
            found.setdefault(series_name(row.metric, row.labels), {})[to_micros(row.time)] = row.value
        return found

    def values(self, name="orders"):
        return list(self.samples().get(name, {}).values())

    def state(self, name="orders"):
        return self.service.sql("SELECT * FROM offbeat.sources WHERE name = %s", name)[0]
