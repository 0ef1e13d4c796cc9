"""The measurements."""

import queue
import subprocess
import time
from contextlib import closing, suppress
from functools import partial
from pathlib import Path
from statistics import median

import numpy as np
import pandas as pd
import psutil

from benchmarks.scale.seeding import METRICS_A_HOST, Seeded
from benchmarks.scale.shapes import Shapes
from benchmarks.scale.site import Site, cpu_seconds, new_site, seconds_of
from benchmarks.scale.textbook import seconds_a_series
from benchmarks.scale.writer import Writer
from offbeat.settings import Settings
from offbeat.units import DAY, MINUTE
from offbeat.worker.worker import Worker
from tests.support.receiver import Receiver
from tests.support.service import OFFBEAT, environment, running

_HEALTH = """
SELECT (SELECT count(*) FROM offbeat.inbox),
       (SELECT coalesce(extract(epoch FROM now() - min(received_at)), 0)::float FROM offbeat.inbox),
       (SELECT count(*) FROM offbeat.catch_ups),
       (SELECT sum(pg_relation_size(relid))::float FROM pg_partition_tree('offbeat.inbox'))
"""
_DONE = """
SELECT (SELECT count(*) FROM offbeat.profiles), (SELECT count(*) FROM offbeat.chunks),
       (SELECT n_tup_ins FROM pg_stat_user_tables WHERE relname = 'checkpoints'),
       (SELECT n_tup_del FROM pg_stat_user_tables WHERE relname = 'shared_packs'),
       pg_current_wal_lsn() - '0/0'
"""


def say(line: str) -> None:
    print(f"{time.strftime('%T')}  {line}", flush=True)


def tick(site: Site, writer: Writer) -> None:
    with closing(Worker(site.engine, Settings(), "once")) as worker:
        worker.rebalance()
        copies, ticks = [], []
        for _ in range(10):
            copies.append(seconds_of(partial(writer.copy, writer.rows(writer.next_minute()))))
            ticks.append(seconds_of(worker.tick))
            assert writer.unscored() == 0
            while worker.learn() or worker.catch_up():  # A minute's worth of the other jobs.
                pass
            worker.vacuum()
    copied, ticked = median(copies[1:]), median(ticks[1:])  # The first tick loads the models.
    say(f"tick of {len(writer.ids):,}: {ticked:.3f} s, against {copied:.3f} s for the COPY: {ticked / copied:.1f}x")
    textbook = seconds_a_series(site.engine, writer.shapes)
    say(f"textbook worker: {textbook * 1000:.0f} ms a series, {textbook * len(writer.ids) / ticked:,.0f}x the tick's")


def restart(site: Site, writer: Writer) -> None:
    """Until a sample of every series is scored. A killed worker's leases must run out first."""
    for how in ("a stop", "a kill"):
        writer.send_minute()
        started = time.perf_counter()
        with site.worker() as worker:
            writer.wait_until_scored()
            say(f"restart after {how}, to a tick of all {len(writer.ids):,}: {time.perf_counter() - started:.1f} s")
            if how == "a stop":
                worker.kill()


def latency(site: Site, writer: Writer, minutes: int = 4) -> None:
    """Spikes come a second or two apart. `group_by` keeps them from being told as one outage."""
    with (
        Receiver() as receiver,
        site.worker(f"notify = [{{url = '{receiver.url}', budget = false, group_by = ['host']}}]"),
    ):
        writer.send_minute()
        writer.wait_until_scored()
        hosts = np.random.default_rng(3).permutation(len(writer.ids) // METRICS_A_HOST)[: 50 * minutes].tolist()
        by_host = {
            f"host-{host:06d}": (writer.minute + 1 + n % minutes, host * METRICS_A_HOST + 1)
            for n, host in enumerate(hosts)
        }
        writer.spikes, taken = dict.fromkeys(by_host.values(), 0.0), []
        with writer.streaming(), suppress(queue.Empty):
            while by_host:
                body = receiver.arrivals.get(timeout=60)
                if (spike := by_host.get(host := body["commonLabels"].get("host"))) and writer.spikes[spike]:
                    taken.append(time.perf_counter() - writer.spikes[by_host.pop(host)])
    middle, tail = np.percentile(taken, [50, 99], method="higher")
    say(f"insert to webhook: median {middle:.2f} s, 99th percentile {tail:.2f} s")
    say(f"  {len(taken)} spikes were told, and {len(by_host)} were not")


def hold(site: Site, seeded: Seeded, minutes: int, *, scattered: bool) -> None:
    writer, postgres = Writer(site.url, seeded, scattered=scattered), site.postgres()
    writer.send_minute()
    started = time.perf_counter()
    with site.worker(f"max_series = {seeded.series}") as worker:
        writer.wait_until_scored()
        say(f"start, to a tick of all {seeded.series:,}: {time.perf_counter() - started:.0f} s")
        waits, memory = [], 0

        def spent():
            return np.array([cpu_seconds(worker), cpu_seconds(postgres), time.process_time()])

        done_before, spent_before, started = site.sql(_DONE)[0], spent(), time.perf_counter()
        with writer.streaming():
            for minute in range(1, minutes + 1):
                seen = []
                while time.perf_counter() < started + 60 * minute:
                    time.sleep(3.7)
                    seen.append(site.sql(_HEALTH)[0])
                    memory = max(memory, worker.memory_info().rss)
                rows, oldest, behind, size = np.array(seen).T
                waits.append(oldest.max())
                say(
                    f"  minute {minute}: backlog {np.median(rows):,.0f}, oldest {oldest.max():.1f} s at worst,"
                    f" {behind.max():.0f} catching up, inbox {size.max() / 1e6:.0f} MB"
                )
        elapsed = time.perf_counter() - started
        fits, days, checkpoints, folded, wal = (
            float(b - a) for a, b in zip(done_before, site.sql(_DONE)[0], strict=True)
        )
        cores = (spent() - spent_before) / elapsed
    daily = seeded.series * minutes * MINUTE / DAY
    say(f"held {seeded.series:,} series for {minutes} min: the oldest sample seen had waited {max(waits):.1f} s")
    say(f"  each COPY was done at most {writer.late_seconds:.1f} s after it was due")
    say(
        "  cores: worker {:.2f}, Postgres {:.2f}, writer {:.2f}".format(*cores)
        + f"; WAL {wal / elapsed / 1e6:.1f} MB/s"
    )
    say(f"  {fits:,.0f} fits (daily rate: {daily / 2:,.0f}), {days:,.0f} days compacted ({daily:,.0f}),")
    say(f"  {checkpoints:,.0f} checkpoints, {folded:,.0f} shared packs folded")
    say(f"worker memory at its peak: {memory / 1e6:,.0f} MB in all, {memory / seeded.series:,.0f} bytes a series")


def disk(files: list[Path]) -> None:
    with new_site() as site:
        if not files:
            shapes, minutes = Shapes(30, seed=4), 29_000_000 + np.arange(20 * 1440)
            files = [site.folder / f"series{n}.csv" for n in range(shapes.count)]
            for shape, path in enumerate(files):
                pd.DataFrame({"timestamp": minutes * 60, "value": shapes.history(shape, minutes)}).to_csv(
                    path, index=False
                )
        subprocess.run(
            [*OFFBEAT, "import", *files], env=environment(**site.variables()), check=True, capture_output=True
        )
        [(points, chunks, summaries)] = site.sql(
            "SELECT sum(count), pg_total_relation_size('offbeat.chunks'),"
            " pg_total_relation_size('offbeat.day_summaries') FROM offbeat.chunks"
        )
    say(
        f"disk: {(chunks + summaries) / points:.1f} bytes for each of {points:,} compacted points, with indexes,"
        f" of which {summaries / points:.1f} are day summaries"
    )


def idle(seconds: int = 60) -> None:
    with new_site() as site, running("up", **site.variables()) as (process, _):
        site.sql("INSERT INTO offbeat.inbox (metric, value) SELECT n, 1 FROM generate_series(1, 1000) n RETURNING 1")
        processes = psutil.Process(process.pid), site.postgres()
        time.sleep(20)
        before = list(map(cpu_seconds, processes))
        time.sleep(seconds)
        own, postgres = (100 * (cpu_seconds(p) - b) / seconds for p, b in zip(processes, before, strict=True))
    say(f"idle `offbeat up`: {own + postgres:.2f}% of a core, of which Postgres {postgres:.2f}%")


def help_text() -> None:
    run = partial(subprocess.run, [*OFFBEAT, "--help"], env=environment(), check=True, capture_output=True)
    say(f"offbeat --help: {median(seconds_of(run) for _ in range(15)):.3f} s")
