"""
Time a source's backfill and `offbeat export`, on an embedded Postgres that also holds the table.

    python benchmarks/source_speed.py [ROWS]

A backfill is timed until its samples are committed to the inbox, beside a plain COPY of the same rows into it.
The export is a whole process, of a tenth of the samples and then of all, to show its memory.
"""

import os
import subprocess
import sys
import tempfile
import time
from contextlib import closing
from pathlib import Path

import psycopg

from offbeat.settings import load_settings
from offbeat.store.database import create_engine
from offbeat.store.embedded import embedded_postgres
from offbeat.store.schema import migrate
from offbeat.worker import sources
from offbeat.worker.schedule import run_through, settle
from offbeat.worker.worker import Worker

HOSTS = 20
TABLE = """
    CREATE TABLE readings AS
    SELECT date_trunc('minute', now()) - (n / {hosts} + 2) * interval '1 minute' AS at,
           n % {hosts} AS host, random() AS load
    FROM generate_series({rows} - 1, 0, -1) n;
    CREATE INDEX ON readings (at);
    ANALYZE readings
"""
SOURCES = {"raw": 'value = "load"', "hourly": 'value = "avg(load)"\nstep = "1h"'}


def time_copy(connection: psycopg.Connection) -> float:
    with connection.cursor().copy(
        "COPY (SELECT 'copied', jsonb_build_object('host', host), at, load FROM readings) TO STDOUT"
    ) as rows:
        text = b"".join(rows)
    started = time.perf_counter()
    with connection.cursor().copy("COPY offbeat.inbox (metric, labels, time, value) FROM STDIN") as copy:
        copy.write(text)
    seconds = time.perf_counter() - started
    connection.execute("TRUNCATE offbeat.inbox")
    return seconds


def time_backfill(url: str, config: Path, metric: str) -> float:
    config.write_text(
        f'[[rule]]\nwatch = false\n[[source]]\nmetric = "{metric}"\nurl = "{url}"\ntable = "readings"\ntime = "at"\n'
        f'by = "host"\nbackfill = "52w"\n{SOURCES[metric]}'
    )
    with closing(Worker(create_engine(url), load_settings({"config": config}, {}), "once")) as worker:
        worker.rebalance()
        started = time.perf_counter()
        run_through(sources.jobs(worker))
        seconds = time.perf_counter() - started
        settle(worker)
    return seconds


def report_export(url: str, selector: str, out: Path) -> None:
    # Through a small process of its own, since a child's peak memory starts at its parent's.
    command = [sys.executable, "-m", "offbeat", "export", selector, "--out", str(out), "--database-url", url]
    measure = (
        "import resource, subprocess, sys; subprocess.run(sys.argv[1:], check=True);"
        "print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss // 1024, 'MB')"
    )
    started = time.perf_counter()
    said = subprocess.check_output([sys.executable, "-c", measure, *command], text=True).split(": ")[-1]
    print(f"export: {' '.join(said.split())}, {time.perf_counter() - started:.1f} s")


def main(rows: int) -> None:
    os.environ["OFFBEAT_CONFIG"] = os.devnull
    with (
        tempfile.TemporaryDirectory() as folder,
        embedded_postgres(Path(folder), None) as url,
        psycopg.connect(url, autocommit=True) as connection,
    ):
        migrate(create_engine(url))
        connection.execute(TABLE.format(hosts=HOSTS, rows=rows))
        print(f"plain COPY: {rows / time_copy(connection):,.0f} rows/s")
        for metric in SOURCES:
            print(f"{metric} source: {rows / time_backfill(url, Path(folder, 'offbeat.toml'), metric):,.0f} rows/s")
        for selector in ('raw{host=~"0|1"}', "raw"):
            report_export(url, selector, Path(folder, "out.csv"))


if __name__ == "__main__":
    main(int(sys.argv[1]) if len(sys.argv) > 1 else 2_000_000)
