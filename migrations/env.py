"""Alembic's entry point, for `offbeat migrate` and for the `alembic` command alike."""

import sys

from alembic import context
from sqlalchemy import Connection

from offbeat.errors import OffbeatError
from offbeat.settings import load_settings
from offbeat.store.database import open_database
from offbeat.store.schema import migrating


def run(connection: Connection) -> None:
    context.configure(connection=connection, version_table_schema="offbeat")
    context.run_migrations()


if "connection" in context.config.attributes:
    run(context.config.attributes["connection"])
else:
    try:
        with open_database(load_settings({}), migrated=False) as engine, migrating(engine) as (own_connection, _):
            run(own_connection)
    except OffbeatError as error:
        sys.exit(f"offbeat: {error}")
