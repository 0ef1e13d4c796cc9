"""An embedded database as shipped, and the real commands on it."""

import subprocess
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import NamedTuple

import psutil
import psycopg
from sqlalchemy import Engine

from offbeat.store.database import create_engine
from offbeat.store.embedded import embedded_postgres
from offbeat.store.schema import migrate
from tests.support.service import OFFBEAT, environment


class Site(NamedTuple):
    url: str
    engine: Engine
    folder: Path

    def sql(self, query: str) -> list[tuple]:
        with psycopg.connect(self.url, autocommit=True) as connection:
            return connection.execute(query).fetchall()

    def variables(self, config: str = "") -> dict[str, str]:
        (self.folder / "offbeat.toml").write_text(config)
        return {"OFFBEAT_DATABASE_URL": self.url, "OFFBEAT_CONFIG": str(self.folder / "offbeat.toml")}

    @contextmanager
    def worker(self, config: str = "") -> Iterator[psutil.Process]:
        with subprocess.Popen([*OFFBEAT, "worker"], env=environment(**self.variables(config))) as process:
            try:
                yield psutil.Process(process.pid)
            finally:
                process.terminate()

    def postgres(self) -> psutil.Process:
        return psutil.Process(
            self.sql("SELECT pid FROM pg_stat_activity WHERE backend_type = 'checkpointer'")[0][0]
        ).parent()


@contextmanager
def new_site() -> Iterator[Site]:
    with tempfile.TemporaryDirectory() as folder, embedded_postgres(Path(folder), None) as url:
        engine = create_engine(url)
        migrate(engine)
        yield Site(url, engine, Path(folder))
        engine.dispose()


def cpu_seconds(process: psutil.Process) -> float:
    """Its own and its children's, living or not."""
    total = sum(process.cpu_times()[:4])
    for child in process.children():
        with suppress(psutil.NoSuchProcess):
            total += cpu_seconds(child)
    return total


def seconds_of(work) -> float:
    started = time.perf_counter()
    work()
    return time.perf_counter() - started
