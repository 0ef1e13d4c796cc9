"""Backups in pg_dump's custom format, made and read by programs that the user need not have installed."""

import os
import shutil
import subprocess
import tempfile
from pathlib import Path

from psycopg.conninfo import conninfo_to_dict, make_conninfo

from offbeat.errors import OffbeatError
from offbeat.settings import Settings
from offbeat.store.database import database_url, open_database, psql_url, transaction
from offbeat.store.embedded.programs import find_programs


def back_up(settings: Settings, path: Path) -> None:
    """The file appears whole or not at all, so a failure spares the last good one."""
    if path.exists() and not path.is_file():
        raise OffbeatError(f"{path} is not a file")
    # All of the embedded database, since nothing else backs up the tables that its user has added.
    scope = ["--schema=offbeat"] if settings.database_url else []
    with open_database(settings), database_url(settings) as url:
        try:
            with tempfile.TemporaryDirectory(prefix=f".{path.name}.", dir=path.parent) as folder:
                draft = Path(folder, path.name)
                draft.touch(mode=0o600)
                _run("pg_dump", settings, url, "--format=custom", f"--file={draft}", *scope)
                draft.replace(path)
        except OSError as error:
            raise OffbeatError(f"cannot write {path}: {error.strerror}") from error


def restore(settings: Settings, path: Path) -> None:
    """In one transaction, and only where there is nothing to overwrite."""
    if not path.is_file():
        raise OffbeatError(f"{path}: no such file")
    with open_database(settings, migrated=False) as engine, database_url(settings) as url:
        with transaction(engine) as tx:
            if tx.row("inspect_server").has_schema:
                empty = "an empty one with --database-url" if settings.database_url else "a new folder with --data-dir"
                raise OffbeatError(f"offbeat has been used on this database, and overwrites nothing; name {empty}")
        _run("pg_restore", settings, url, "--single-transaction", "--no-owner", "--no-acl", str(path.absolute()))


def _run(name: str, settings: Settings, url: str, *options: str) -> None:
    # Any user of the machine can read a command line.
    address = {key: str(value) for key, value in conninfo_to_dict(psql_url(url)).items()}
    secret = {"PGPASSWORD": address.pop("password")} if "password" in address else {}
    command = [_find(name, settings), "--no-password", f"--dbname={make_conninfo(**address)}", *options]
    done = subprocess.run(command, env=os.environ | secret, capture_output=True, text=True, errors="replace")
    if done.returncode:
        cause = done.stderr.partition("\n")[0] or f"{name} ended with code {done.returncode}"
        advice = "; set OFFBEAT_POSTGRES_BIN to the programs of the server's version" if "version" in cause else ""
        raise OffbeatError(cause + advice)


def _find(name: str, settings: Settings) -> str:
    """For a Postgres of the user's own, the user's programs come first. The embedded one's are sure to match it."""
    if settings.database_url and not settings.postgres_bin and (on_path := shutil.which(name)):
        return on_path
    folder = settings.postgres_bin or find_programs(None).postgres.parent
    if not (found := shutil.which(folder.expanduser() / name)):
        raise OffbeatError(f"{folder} has no program named {name}")
    return str(found)
