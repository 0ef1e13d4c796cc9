"""Migrating the schema."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, cast

import psycopg
from alembic import command, op
from alembic.config import Config
from sqlalchemy import Connection, Engine

from offbeat.shipped import MIGRATIONS
from offbeat.store.database import REVISION, Transaction, query, stored_revision, transaction


def migrate(engine: Engine) -> bool:
    """Whether there was anything to do."""
    with transaction(engine) as tx:
        if stored_revision(tx) == REVISION:
            return False
    with migrating(engine) as connection:
        if stored_revision(_as_transaction(connection)) == REVISION:
            return False  # Someone else was quicker.
        config = Config(attributes={"connection": connection})
        config.set_main_option("script_location", str(MIGRATIONS).replace("%", "%%"))
        command.upgrade(config, "head")
    return True


@contextmanager
def migrating(engine: Engine) -> Iterator[Connection]:
    """A transaction in which the schema exists and nobody else migrates."""
    # Whatever the database's default: a snapshot from before the wait for the lock would not show the other's work.
    with engine.execution_options(isolation_level="READ COMMITTED").begin() as connection:
        connection.exec_driver_sql(query("begin_migration"))
        yield connection


def _as_transaction(connection: Connection) -> Transaction:
    return Transaction(cast("psycopg.Connection[Any]", connection.connection.driver_connection))


def run_scripts_beside(migration_file: str) -> None:
    """Those in the folder that has the migration's name, in the order of theirs."""
    for script in sorted(Path(migration_file).with_suffix("").glob("*.sql")):
        op.get_bind().exec_driver_sql(script.read_text(encoding="utf-8"), execution_options={"no_parameters": True})
