"""What retention and `offbeat delete` cost, among many series of which some have history.

python benchmarks/erasing_speed.py [SERIES [WITH_HISTORY]]

It prints CPU seconds of this process and of Postgres, which hold on a busy machine too. It needs psutil.
"""

import sys
import tempfile
import time
from contextlib import closing, contextmanager
from pathlib import Path

import numpy as np
import psutil

from offbeat.detect.scoring import warm_up
from offbeat.ingest.batch import Batch
from offbeat.selectors import parse_selector
from offbeat.settings import load_settings
from offbeat.store.database import open_database, transaction
from offbeat.store.directory import Directory
from offbeat.store.inbox import submit
from offbeat.store.schema import migrate
from offbeat.units import DAY, FAR_FUTURE, FAR_PAST, MINUTE, SECOND
from offbeat.worker import erasing
from offbeat.worker.erasing.plan import make_plan, waves_of
from offbeat.worker.erasing.ranges import delete_range
from offbeat.worker.erasing.whole_series import delete_series
from offbeat.worker.schedule import run_through, settle
from offbeat.worker.worker import Worker

DAYS = 32
EMPTY_SERIES = """
    INSERT INTO offbeat.series (metric, labels, created_at, shard, digest)
    SELECT 'empty' || n / 10000, jsonb_build_object('n', n::text), now(), mod(n, 16), sha256(int4send(n))
    FROM generate_series(0, {} - 1) n"""


def postgres_seconds(folder):
    server = psutil.Process(int(next(folder.rglob("postmaster.pid")).read_text().split()[0]))
    return sum(server.cpu_times()[:4]) + sum(sum(child.cpu_times()[:2]) for child in server.children())


def main(folder, series, with_history):
    @contextmanager
    def timed(what, count=1):
        own, theirs = time.process_time(), postgres_seconds(folder)
        yield
        own, theirs = time.process_time() - own, postgres_seconds(folder) - theirs
        print(f"{what}: {1000 * own / count:,.1f} ms, and {1000 * theirs / count:,.1f} ms in Postgres", flush=True)

    def settings(retention="false"):
        (folder / "offbeat.toml").write_text(f"[[rule]]\nretention = {retention}")
        return load_settings({"config": folder / "offbeat.toml", "data_dir": str(folder / "data")}, {})

    def delete_whole(selector):
        for ids in waves_of(make_plan(engine, parse_selector(selector), FAR_PAST, FAR_FUTURE).ids):
            delete_series(engine, ids, 60)

    warm_up()
    now = int(time.time()) * SECOND // MINUTE * MINUTE
    times = np.arange(now - DAYS * DAY, now, MINUTE)
    with open_database(settings(), migrated=False) as engine:
        migrate(engine)
        with closing(Worker(engine, settings(), "once")) as worker:
            for number in range(with_history):
                noise = np.random.default_rng(number).normal(0, 2, len(times))
                batch = Batch.of_series("load", {"n": str(number)}, times, noise + 30 * np.sin(times / DAY * 2 * np.pi))
                with transaction(engine) as tx:
                    submit(tx, Directory(settings()), batch, is_history=True)
            settle(worker)
            for what, days in (("A first cut", 2), ("The next day's cut", 1)):
                worker.use(settings(f'"{days}d"'))
                with timed(f"{what}, a series", with_history):
                    run_through(erasing.jobs(worker))
            with engine.begin() as connection:
                connection.exec_driver_sql(EMPTY_SERIES.format(series - with_history))
                connection.exec_driver_sql("ANALYZE")
            for what, retention in (("with nothing to cut", '"1d"'), ("without a retention", "false")):
                worker.use(settings(retention))
                with timed(f"A round over {series:,} series, {what}"):
                    run_through(erasing.jobs(worker))
            with timed("Deleting an hour, a series", with_history):
                for series_id in make_plan(engine, parse_selector("load"), now - DAY, now - DAY + 60 * MINUTE).ids:
                    delete_range(engine, series_id, now - DAY, now - DAY + 60 * MINUTE, 60)
            with timed("Deleting altogether, a series", with_history):
                delete_whole("load")
            with timed("Deleting 10,000 series without samples"):
                delete_whole("empty0")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as temporary:
        main(Path(temporary), *[int(word) for word in sys.argv[1:]] + [1_000_000, 30][len(sys.argv) - 1 :])
