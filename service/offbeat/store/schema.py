"""Migrating the schema."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from alembic import command, op
from alembic.config import Config
from sqlalchemy import Connection, Engine

from offbeat.shipped import MIGRATIONS
from offbeat.store.database import REVISION, Transaction, stored_revision, transaction, transaction_on


def migrate(engine: Engine) -> bool:
    """Whether there was anything to do."""
    with transaction(engine) as tx:
        if stored_revision(tx) == REVISION:
            return False
    with migrating(engine) as (connection, tx):
        if stored_revision(tx) == REVISION:
            return False  # Someone else was quicker.
        config = Config(attributes={"connection": connection})
        config.set_main_option("script_location", str(MIGRATIONS).replace("%", "%%"))
        command.upgrade(config, "head")
    return True


@contextmanager
def migrating(engine: Engine) -> Iterator[tuple[Connection, Transaction]]:
    """A transaction in which the schema exists and nobody else migrates."""
    with engine.connect() as connection, transaction_on(connection) as tx:
        tx.run("begin_migration")
        yield connection, tx


def run_scripts_beside(migration_file: str) -> None:
    """Those in the folder that has the migration's name, in the order of theirs."""
    for script in sorted(Path(migration_file).with_suffix("").glob("*.sql")):
        op.get_bind().exec_driver_sql(script.read_text(encoding="utf-8"), execution_options={"no_parameters": True})
