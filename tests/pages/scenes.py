"""Databases worth looking at, and pages as a reader sees them."""

import html
import json
import re

import numpy as np

from offbeat.store.database import transaction
from offbeat.store.points import replace_points
from offbeat.store.records import POINT
from offbeat.units import DAY, day_start
from tests.support.clock import NOW
from tests.support.series import STEP

HOSTILE = """<script>document.title='x'</script>"&'"""


def outage(service, metric="orders", labels=None, seed=0):
    """Four steady days, and a drop that is going on now. Returns the incident's id."""
    times = NOW - STEP * np.arange(576)[::-1]
    values = np.random.default_rng(seed).normal(100, 2, len(times))
    service.load_history(metric, times[:-2], values[:-2], labels)
    service.score()
    service.insert(metric, times[-2:], [10, 11], labels)
    service.work()
    return service.sql("SELECT max(id) AS id FROM offbeat.incidents WHERE ended_at IS NULL")[0].id


def add_series(service, metric, labels="{}"):
    """One with no samples."""
    query = """INSERT INTO offbeat.series (metric, labels, created_at, shard, digest)
               VALUES (%s, %s, now(), 0, gen_random_uuid()::text::bytea) RETURNING id"""
    return service.sql(query, metric, labels if isinstance(labels, str) else json.dumps(labels))[0].id


def add_incident(service, series_id, origin, kind, summary):
    query = """INSERT INTO offbeat.incident_records (series_id, origin, kind, started_at, last_anomaly_at, summary)
               VALUES (%s, %s, %s, now(), now(), %s) RETURNING id"""
    return service.sql(query, series_id, origin, kind, summary)[0].id


def add_forecast(service, series_id):
    """Of 100, an hour from now."""
    query = """INSERT INTO offbeat.forecast_records
                   (series_id, basis, first_day, through, due_at, micros, expected, lower, upper)
               VALUES (%s, '', now(), now(), now(), ARRAY[offbeat.micros(now() + '1h')], '{100}', '{90}', '{110}')"""
    service.sql(query, series_id)


def store(engine, series_id, points):
    """As the worker leaves them: each day but the last in a chunk."""
    since, last_day = day_start(points["time"][0]), day_start(points["time"][-1])
    with transaction(engine) as tx:
        replace_points(tx, series_id, since, last_day + DAY, points, packs_since=last_day)


def scored(series_id, times, values):
    """Points with a band of 90 to 110, whatever the detector would make of them."""
    points = np.zeros(len(times), POINT)
    points["series_id"], points["time"], points["value"] = series_id, times, values
    points["lower"], points["upper"], points["score"] = 90, 110, abs(values - 100) / 10
    for name in ("expected", "cma", "ema", "trend"):
        points[name] = 100
    points["seasonal"], points["reason"] = np.sin(times / DAY), points["score"] > 1
    return points


def text_of(reply):
    assert reply.headers["content-type"].startswith("text/html"), reply.text
    return " ".join(html.unescape(re.sub(r"(?s)<script.*?</script>|<[^>]*>", "", reply.text)).split())


def linked(reply, kind):
    return [int(number) for number in re.findall(rf'<li>\s*<div><a href="[./]*{kind}/(\d+)"', reply.text)]


def traces_of(reply, figure="value"):
    data = re.search(rf'(?s)<figure id="{figure}"(?:(?!</figure>).)*?application/json">(.*?)</script>', reply.text)
    return [trace["name"] for trace in json.loads(data[1])["traces"]] if data else []
