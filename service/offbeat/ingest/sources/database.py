"""The user's database. Each query has a connection and a read-only transaction to itself, which is rolled back."""

import threading
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from typing import Any

import sqlalchemy
from sqlalchemy import URL, Connection, NullPool

from offbeat.ingest.sources.dialects import DIALECTS
from offbeat.ingest.sources.reader import MOST_ROWS, SourceError, TimedOutError, TooMuchError, without_secrets
from offbeat.units import SECOND

# The server's own time-out comes first, as it also stops the work. This is for a server that says nothing at all.
_GRACE_SECONDS = 1


def parse_url(text: str) -> URL:
    try:
        url = sqlalchemy.make_url(text)
    except (sqlalchemy.exc.ArgumentError, ValueError):
        url = None  # The message may quote the password.
    if url is None or (url.host and "@" in f"{url.host}{url.database}"):
        raise SourceError(
            "url is not of the form postgresql://user:password@host:5432/database"
            " (write @, / and % in a password as %40, %2F and %25)"
        )
    if url.get_backend_name() not in DIALECTS:
        raise SourceError("url must start with postgresql://, mysql://, mariadb:// or sqlite://")
    return url


class Database:
    def __init__(self, url_text: str, timeout: int) -> None:
        url = parse_url(url_text)
        self.name = url.database
        self.dialect = DIALECTS[url.get_backend_name()]
        self._timeout = timeout
        hidden = [text for key, texts in url.normalized_query.items() if "passw" in key for text in texts]
        self._secrets = [url_text, url.password, *hidden]
        self._busy: Any = None
        url, arguments = self.dialect.prepared(url.set(drivername=self.dialect.driver), timeout)
        try:
            self._engine = sqlalchemy.create_engine(url, connect_args=arguments, poolclass=NullPool)
        except ImportError as error:
            raise SourceError(f"this database needs a driver: pip install {error.name}") from None
        except (sqlalchemy.exc.ArgumentError, ValueError) as error:
            raise SourceError(f"url: {without_secrets(str(error), self._secrets)}") from None

    def rows(self, sql: str, most: int = MOST_ROWS, settings: Sequence[str] = ()) -> Sequence[Any]:
        """The first `most` rows of a query."""
        placeholder = self.dialect.placeholder
        escaped = sql.replace("%", "%%") if "%" in placeholder else sql
        with self._connected(settings) as connection:
            # With a parameter, drivers send exactly one statement, so no text can end the read-only transaction.
            return connection.exec_driver_sql(f"{escaped}\nLIMIT {placeholder}", (most,)).fetchall()

    def all_rows(self, sql: str) -> Sequence[Any]:
        if len(rows := self.rows(sql, MOST_ROWS + 1)) > MOST_ROWS:
            raise TooMuchError(f"the query gives over {MOST_ROWS:,} rows at once; narrow it with where, or group less")
        return rows

    def indexed_columns(self, table: str, schema: str | None) -> set[str | None]:
        """Those that lead an index."""
        with self._connected(()) as connection:
            inspector = sqlalchemy.inspect(connection)
            keys = inspector.get_pk_constraint(table, schema)["constrained_columns"]
            return {*keys[:1], *(index["column_names"][0] for index in inspector.get_indexes(table, schema))}

    def abort(self) -> None:
        if (connection := self._busy) is not None:
            with suppress(self._engine.dialect.loaded_dbapi.Error):  # It has just closed.
                self.dialect.interrupt(connection)

    @contextmanager
    def _connected(self, settings: Sequence[str]) -> Iterator[Connection]:
        started, seconds = time.monotonic(), self._timeout / SECOND
        watchdog = threading.Timer(seconds + _GRACE_SECONDS, self.abort)
        watchdog.daemon = True

        def watch(connection: Any, _record: object) -> None:
            self._busy = connection
            watchdog.start()

        # First in line, since SQLAlchemy sends queries of its own on a new connection.
        sqlalchemy.event.listen(self._engine, "connect", watch, insert=True)
        try:
            with self._engine.connect() as connection:
                for statement in (*self.dialect.preamble(self._busy, self._timeout), *settings):
                    connection.exec_driver_sql(statement)
                yield connection
        except (sqlalchemy.exc.SQLAlchemyError, self._engine.dialect.loaded_dbapi.Error, TypeError) as error:
            if self._busy is not None and time.monotonic() - started >= seconds:
                raise TimedOutError(f"the query timed out after {seconds:g} s") from None
            cause = getattr(error, "orig", None) or error
            raise SourceError(without_secrets(str(cause.args[-1] if cause.args else cause), self._secrets)) from None
        finally:
            watchdog.cancel()
            self._busy = None
            sqlalchemy.event.remove(self._engine, "connect", watch)
