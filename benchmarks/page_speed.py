"""
Time every built-in page and every dashboard query on a large database.

    python -m benchmarks.page_speed [--data-dir FOLDER]

The database is the embedded one, as shipped. It holds 100,000 series with five labels and their last 10 samples, two
series of a million points (a minute and a second apart), and 20,000 incidents, of which 1,000 are open. A folder that
is given is filled once and used again. Each figure is the median of three runs, after one that warms the caches. A
page's runs from the request to the last byte of its HTML, in process, and leaves out the browser's drawing.
"""

import argparse
import statistics
import tempfile
import time
from collections.abc import Callable
from datetime import UTC, datetime, timedelta
from functools import partial
from pathlib import Path

import numpy as np
import psycopg
from fastapi.testclient import TestClient
from sqlalchemy import Engine

from offbeat.settings import Settings
from offbeat.store.database import create_engine, transaction
from offbeat.store.embedded import embedded_postgres
from offbeat.store.packs import append_points
from offbeat.store.schema import migrate
from offbeat.units import DAY, MINUTE, SECOND, to_micros
from offbeat.web.app import create_app
from tests.grafana.imitation import queries
from tests.pages.scenes import scored, store

LONG_SERIES = {1: MINUTE, 2: SECOND}  # Their steps, by id.
FLEET = """
INSERT INTO offbeat.series (metric, labels, status, status_detail, created_at, shard, digest)
SELECT 'request_latency_' || n % 20,
       jsonb_build_object('env', 'prod', 'instance', 'host-' || n / 20, 'job', 'api',
                          'region', 'r' || n % 4, 'team', 't' || n % 7),
       'watching', NULL, now(), n % 16, int4send(n)
FROM generate_series(1, 100000) n;

INSERT INTO offbeat.incident_records (series_id, kind, started_at, last_anomaly_at, ended_at, summary, value)
SELECT CASE WHEN n % 1000 < 2 THEN 1 + n % 1000 ELSE 1 + n * 37 % 100000 END, 'spike', at, at,
       CASE WHEN n > 1000 THEN at + interval '10 minutes' END, 'rose to 150; expected 100 (90–110)', 150
FROM generate_series(1, 20000) n, LATERAL (SELECT now() - n * interval '30 seconds' AS at) began;
"""
SEARCHES = ["", "host-4999", "nothing", 'request_latency_7{team="t3"}', '{instance=~"host-4.*", region!="r1"}']
PAGES = [
    *(f"{path}?q={text}" for path in ("/", "/series") for text in SEARCHES),
    "/?page=700",
    "/series?page=3900",
    "/silences",
    *(f"/incidents/{number}" for number in (1, 500, 1000, 5001)),
    *(f"/series/{number}?range={name}" for number in LONG_SERIES for name in ("", "24h", "7d", "30d", "all")),
]


def fill(engine: Engine, connection: psycopg.Connection) -> None:
    connection.execute(FLEET)
    now = to_micros(datetime.now(UTC))
    ids, random = np.arange(3, 100_001), np.random.default_rng(0)
    for ago in reversed(range(10)):
        points = scored(ids, np.full(len(ids), now - ago * MINUTE), random.uniform(91.92, 108.08, len(ids)))
        with transaction(engine) as tx:
            append_points(tx, points)  # One in a hundred scores is over 0.8.
    for series_id, step in LONG_SERIES.items():
        times = now - step * np.arange(1_000_000)[::-1]
        values = 100 + 3 * np.sin(2 * np.pi * times / DAY) + np.random.default_rng(0).normal(0, 2, len(times))
        points = scored(series_id, times, values)
        for name in ("expected", "lower", "upper", "cma", "ema", "trend"):
            points[name] += np.convolve(values - 100, np.ones(50) / 50, "same")  # Constants would compress away.
        store(engine, series_id, points)
    connection.execute("VACUUM ANALYZE")


def median_ms(work: Callable[[], object]) -> float:
    taken = []
    for _ in range(4):
        started = time.perf_counter()
        work()
        taken.append(1000 * (time.perf_counter() - started))
    return statistics.median(taken[1:])


def time_pages(engine: Engine, now: datetime) -> dict[str, float]:
    site = TestClient(create_app(engine, Settings()), base_url="http://localhost")
    # Just under the 250,000 compacted samples past which a chart is drawn from rollups.
    until_ms = int(now.timestamp() - 86_400) * 1000
    widest = [f"/series/{n}?from={until_ms - 249 * step}&to={until_ms}" for n, step in LONG_SERIES.items()]
    return {path: median_ms(lambda path=path: site.get(path).raise_for_status()) for path in PAGES + widest}


def time_queries(connection: psycopg.Connection, now: datetime) -> dict[str, float]:
    taken = {}
    for query in queries():
        is_of_series = "${s:" in query.target["rawSql"]
        for series_id, days in [(1, 1), (1, 170), (1, 700), (2, 1), (2, 2.8), (2, 12)] if is_of_series else [(1, 30)]:
            sql = query.sql(now - timedelta(days), now, s=str(series_id), find="nothing")
            taken[f"{query.name} {query.target['refId']}, series {series_id}, {days} days"] = median_ms(
                partial(connection.execute, sql)
            )
    return taken


def main(data_dir: Path) -> None:
    with (
        embedded_postgres(data_dir) as url,
        psycopg.connect(url, autocommit=True, prepare_threshold=None) as connection,
    ):
        engine = create_engine(url)
        if migrate(engine):
            fill(engine, connection)
        now = datetime.now(UTC)
        for kind, taken in (("pages", time_pages(engine, now)), ("dashboard queries", time_queries(connection, now))):
            print(f"{len(taken)} {kind}: median {statistics.median(taken.values()):.0f} ms; the slowest:")
            for name in sorted(taken, key=taken.get, reverse=True)[:12]:
                print(f"{taken[name]:8.0f} ms  {name}")
        engine.dispose()


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--data-dir", type=Path)
    with tempfile.TemporaryDirectory() as scratch:
        main(parser.parse_args().data_dir or Path(scratch))
