"""Connecting to Postgres, and running the named queries of `sql/` in a transaction."""

import re
from collections.abc import Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager
from functools import cache
from importlib.resources import files
from typing import Any, cast

import psycopg
import sqlalchemy
from psycopg.conninfo import conninfo_to_dict
from psycopg.rows import namedtuple_row
from sqlalchemy import Engine

from offbeat.errors import OffbeatError
from offbeat.settings import Settings
from offbeat.store.binary import Int64ArrayDumper
from offbeat.store.connection import Connection, Server
from offbeat.store.embedded import embedded_postgres
from offbeat.store.embedded.programs import OLDEST_MAJOR

REVISION = "0001"
MOST_IDLE_SECONDS = 120  # Within a transaction.
DATABASE_ERRORS = (psycopg.Error, sqlalchemy.exc.SQLAlchemyError)
CONFLICTS = (psycopg.errors.SerializationFailure, psycopg.errors.DeadlockDetected)  # Worth another try.

# SQLSTATEs: no connection, read-only, frozen for too long, a full disk, no free connection, shut down, a failing disk.
_OUTAGES = ("08", "25006", "25P03", "53100", "53300", "57P", "58")
# Unless the URL says otherwise: a server that vanishes must not hang a job for the system's quarter of an hour.
_CONNECTION_DEFAULTS = {
    "connect_timeout": 10,
    "tcp_user_timeout": 30_000,
    "keepalives_idle": 10,
    "keepalives_interval": 5,
}

psycopg.adapters.register_dumper("numpy.ndarray", Int64ArrayDumper)


class ReplacedError(psycopg.OperationalError):
    """The database may have gone back in time, so what a worker remembers of it may no longer be true."""


class Transaction:
    def __init__(self, connection: Connection, now: int, era: str) -> None:
        self._connection = connection
        self.now = now  # The database's clock, which is the one that all workers share.
        # What is remembered of the database holds only within an era. A restart, a failover or a restore begins
        # another: the last two can take commits back, and hand their ids out again.
        self.era = era

    def run(self, name: str, partition: int | None = None, /, **parameters: object) -> psycopg.Cursor[Any]:
        cursor = self._connection.cursor(binary=True, row_factory=namedtuple_row)
        return cursor.execute(query(name, partition).encode(), parameters)

    def rows(self, name: str, /, **parameters: object) -> list[Any]:
        return self.run(name, **parameters).fetchall()

    def row(self, name: str, partition: int | None = None, /, **parameters: object) -> Any:
        return self.run(name, partition, **parameters).fetchone()

    def savepoint(self) -> AbstractContextManager[object]:
        return self._connection.transaction()

    def copy(self, table: str, encoded_rows: bytes) -> None:
        """`encoded_rows` are in COPY's binary format, without its header and trailer."""
        if encoded_rows:
            with self._connection.cursor().copy(f"COPY offbeat.{table} FROM STDIN (FORMAT binary)".encode()) as copy:
                for part in (b"PGCOPY\n\xff\r\n\0" + bytes(8), encoded_rows, b"\xff\xff"):
                    copy.write(part)


@contextmanager
def transaction(engine: Engine, *, snapshot: bool = False) -> Iterator[Transaction]:
    """With `snapshot`, every query sees the same moment, though compaction moves points between tables."""
    with engine.connect() as outer, transaction_on(outer, snapshot=snapshot) as tx:
        yield tx


@contextmanager
def transaction_on(outer: sqlalchemy.Connection, *, snapshot: bool = False) -> Iterator[Transaction]:
    connection, options = cast(Connection, outer.connection.driver_connection), outer.get_execution_options()
    level = "REPEATABLE READ" if snapshot else "READ COMMITTED"
    preamble = query("begin_transaction").format(most_idle_seconds=MOST_IDLE_SECONDS) + options.get("settings", "")
    abandoned, began_at = connection.server.abandoned_transactions, ""
    try:
        with outer.begin():
            answers = connection.execute(f"SET TRANSACTION ISOLATION LEVEL {level}; {preamble}".encode())
            answers.nextset()
            connection.backend_pid, now, began_at, era, is_read_only, *_ = answers.fetchall()[0]
            if is_read_only:
                outer.detach()  # Not for the pool: the address may soon lead to a primary, while this server stays up.
            if options.get("era", era) != era:
                raise ReplacedError("the server has restarted, or another has taken its place")
            tx = Transaction(connection, now, era)
            for lost in abandoned.copy():
                tx.run("end_abandoned_transaction", pid=lost[0], began_at=lost[1])
                abandoned.discard(lost)
            yield tx
    finally:
        if connection.closed and connection.backend_pid:
            abandoned.add((connection.backend_pid, began_at))
        connection.backend_pid = None


def signed(engine: Engine, worker_id: int, era: str) -> Engine:
    """The same engine, whose transactions show in pg_stat_activity as that worker's, and fail in any other era."""
    return engine.execution_options(settings=f"; SET LOCAL application_name = 'offbeat worker {worker_id:d}'", era=era)


def impatient(engine: Engine, seconds: int) -> Engine:
    """The same engine, whose transactions fail rather than wait longer for a lock."""
    return engine.execution_options(settings=f"; SET LOCAL lock_timeout = '{seconds:d}s'")


@cache
def _queries() -> dict[str, str]:
    found: dict[str, str] = {}
    for path in (files("offbeat.store") / "sql").iterdir():
        parts = re.split(r"^-- name: (\w+)\n", path.read_text(encoding="utf-8"), flags=re.MULTILINE)
        found.update(zip(parts[1::2], parts[2::2], strict=True))
    return found


def query(name: str, partition: int | None = None) -> str:
    """`partition` picks the inbox's, for the queries that name one."""
    return _queries()[name].strip().replace("{shard}", str(partition))


def is_outage(error: BaseException) -> bool:
    """Whether any other work would have failed as well."""
    cause = getattr(error, "orig", None) or error
    if isinstance(cause, psycopg.Error) and cause.sqlstate:
        return cause.sqlstate.startswith(_OUTAGES)
    return isinstance(cause, (psycopg.OperationalError, sqlalchemy.exc.TimeoutError))


def explain(error: BaseException) -> str:
    """One line on a failure. For the database's, that leaves out the statement and its parameters."""
    cause = getattr(error, "orig", None) or error
    if isinstance(cause, psycopg.OperationalError) and isinstance(cause.__context__, psycopg.OperationalError):
        cause = cause.__context__  # A rollback that failed says only that the connection is lost, and not why.
    first_line = str(cause).strip().partition("\n")[0]
    if isinstance(cause, (OffbeatError, *DATABASE_ERRORS)):
        return first_line
    return f"{type(cause).__name__}: {first_line}"


def create_engine(url: str) -> Engine:
    """libpq reads the URL, so whatever psql takes works here."""
    try:
        given = conninfo_to_dict(psql_url(url))
    except psycopg.Error:
        given = None  # libpq's message may quote the password.
    if given is None or "@" in str(given.get("host", "")).lstrip("@"):
        raise OffbeatError(
            "the database URL is not of the form postgresql://user:password@host:5432/database"
            " (write @, / and % in a password as %40, %2F and %25)"
        )
    options: dict[str, Any] = {
        "application_name": "offbeat",
        **_CONNECTION_DEFAULTS,
        **({"target_session_attrs": "read-write"} if "," in str(given.get("host")) else {}),  # Or a standby would do.
        **given,
        "client_encoding": "utf8",
    }
    return sqlalchemy.create_engine(
        "postgresql+psycopg://",
        creator=Server(options).connect,
        pool_pre_ping=True,
        pool_size=8,
        pool_use_lifo=True,  # A backend that has just run has its caches warm.
        max_overflow=24,
        use_native_hstore=False,
        execution_options={"given_url": url},
    )


def url_of(engine: Engine) -> str:
    """For another process that is to reach the same database. It may hold a password."""
    return str(engine.get_execution_options()["given_url"])


def psql_url(url: str) -> str:
    """
    >>> psql_url("postgresql+psycopg://db/shop")
    'postgresql://db/shop'
    """
    return re.sub(r"^postgres(ql)?\+\w+://", "postgresql://", url)


@contextmanager
def database_url(settings: Settings) -> Iterator[str]:
    """It keeps the embedded database running, if that is the one in use."""
    if settings.database_url:
        yield settings.database_url
    else:
        with embedded_postgres(settings.data_dir, settings.postgres_bin) as url:
            yield url


@contextmanager
def open_database(settings: Settings, *, migrated: bool = True) -> Iterator[Engine]:
    """The database of `settings`, which starts the embedded one if need be. `migrated` requires today's schema."""
    with ExitStack() as stack:
        engine = create_engine(stack.enter_context(database_url(settings)))
        stack.callback(engine.dispose)
        try:
            with transaction(engine) as tx:
                _require_usable_server(tx)
                if stored_revision(tx) != REVISION and migrated:
                    raise OffbeatError("the database is not migrated; run `offbeat migrate`")
            yield engine
        except DATABASE_ERRORS as error:
            raise OffbeatError(f"database: {explain(error)}") from error


def stored_revision(tx: Transaction) -> str | None:
    """One that is newer than this code is an error."""
    row = tx.row("read_revision") if tx.row("inspect_server").has_schema else None
    if row and row.version_num > REVISION:
        raise OffbeatError(f"the database has schema {row.version_num}, newer than this offbeat's; upgrade offbeat")
    return str(row.version_num) if row else None


def _require_usable_server(tx: Transaction) -> None:
    server = tx.row("inspect_server")
    if server.major_version < OLDEST_MAJOR:
        raise OffbeatError(f"the database is Postgres {server.major_version}; offbeat needs {OLDEST_MAJOR} or newer")
    if server.encoding != "UTF8":
        raise OffbeatError(f"the database's encoding is {server.encoding}; create it with ENCODING 'UTF8'")
