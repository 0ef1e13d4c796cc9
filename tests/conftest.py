"""A real Postgres for the whole run, and for each test a database whose owner has no special rights."""

import itertools
import os
from contextlib import contextmanager
from pathlib import Path

import psycopg
import pytest
import sqlalchemy

from offbeat.store.database import create_engine
from offbeat.store.embedded import embedded_postgres
from offbeat.store.schema import migrate
from tests.support.clock import install_clock, start_clock
from tests.support.command import offbeat
from tests.support.receiver import Receiver
from tests.support.service import Service

_numbers = itertools.count()


@pytest.fixture(autouse=True)
def _no_outside_settings(monkeypatch):
    for name in [name for name in os.environ if name.startswith("OFFBEAT_") and name != "OFFBEAT_POSTGRES_BIN"]:
        monkeypatch.delenv(name)
    monkeypatch.setenv("OFFBEAT_CONFIG", os.devnull)


@pytest.fixture(scope="session")
def compiled_detector():
    """For a test of all that a command says: the first one to need the detector also says that it is compiling."""
    from offbeat.detect.scoring import warm_up

    warm_up()


@pytest.fixture(scope="session")
def superuser_url(tmp_path_factory):
    programs = os.environ.get("OFFBEAT_POSTGRES_BIN")
    with embedded_postgres(tmp_path_factory.mktemp("postgres"), programs and Path(programs)) as url:
        with psycopg.connect(url, dbname="template1") as admin:
            install_clock(admin)
        with psycopg.connect(url, autocommit=True) as admin:
            admin.execute("CREATE ROLE owner LOGIN PASSWORD 'secret'")
            admin.execute("CREATE DATABASE migrated OWNER owner")
            admin.execute("ALTER SYSTEM SET fsync = off")
            admin.execute("SELECT pg_reload_conf()")
        engine = create_engine(url_as(url, "owner", "migrated"))
        migrate(engine)
        engine.dispose()
        yield url


def url_as(url, user, database):
    changed = sqlalchemy.make_url(url).set(username=user, password="secret", database=database)
    return changed.render_as_string(hide_password=False)


@contextmanager
def _database(superuser_url, template, request):
    name = f"test_{next(_numbers)}"
    with psycopg.connect(superuser_url, autocommit=True) as admin:
        admin.execute(f"CREATE DATABASE {name} OWNER owner TEMPLATE {template}")
        # An odd zone, so that nothing passes only because the session is in UTC.
        admin.execute(f"ALTER DATABASE {name} SET timezone = 'Asia/Kathmandu'")
        if not request.node.get_closest_marker("real_clock"):
            start_clock(admin, name)
        yield url_as(superuser_url, "owner", name)
        admin.execute(f"DROP DATABASE {name} WITH (FORCE)")


@pytest.fixture
def empty_database_url(superuser_url, request):
    with _database(superuser_url, "template1", request) as url:
        yield url


@pytest.fixture
def database_url(superuser_url, request):
    """Of a migrated database."""
    with _database(superuser_url, "migrated", request) as url:
        yield url


@pytest.fixture
def receiver():
    with Receiver() as receiver:
        yield receiver


@pytest.fixture
def service(database_url, receiver, tmp_path):
    with Service(database_url, receiver.url, tmp_path) as service:
        yield service


@pytest.fixture
def command(service, monkeypatch):
    """Runs a command on the service's database, and returns its error line or else its exit code, and its output."""

    def run(*words):
        for name, value in service.variables.items():
            monkeypatch.setenv(name, value)
        status, out, errors = offbeat(*words)
        return status and (errors.strip() or status), out

    return run
