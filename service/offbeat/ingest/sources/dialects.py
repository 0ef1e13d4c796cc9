"""What differs between the databases that a source can read. Others are refused: read-only is not assured there."""

import math
import os
import socket
from collections.abc import Sequence
from contextlib import suppress
from typing import Any, ClassVar

from sqlalchemy import URL

from offbeat.units import SECOND


class Dialect:
    driver: ClassVar[str]
    placeholder = "%s"
    quote_mark = "`"

    def quoted(self, identifier: str) -> str:
        return self.quote_mark + identifier.replace(self.quote_mark, 2 * self.quote_mark) + self.quote_mark

    def prepared(self, url: URL, timeout: int) -> tuple[URL, dict[str, Any]]:
        """The URL to connect to, and the driver's arguments."""
        raise NotImplementedError

    def preamble(self, connection: Any, timeout: int) -> list[str]:
        """Statements that make the transaction read-only, and limit its time."""
        raise NotImplementedError

    def interrupt(self, connection: Any) -> None:
        """From another thread, make the driver's connection give up."""

    def as_text(self, sql: str) -> str:
        return f"CAST({sql} AS text)"

    def bucket_number(self, time: str, edges: Sequence[str], type_name: str, first: int = 1) -> str:
        """Counted from 1. The edges are worked out beforehand, so the database needs to know no calendar.

        >>> Dialect().bucket_number("t", ["0", "10", "20", "30"], "")
        'CASE WHEN t < 10 THEN 1 ELSE CASE WHEN t < 20 THEN 2 ELSE 3 END END'
        """
        if len(edges) <= 2:
            return str(first)
        middle = (len(edges) - 1) // 2
        before = self.bucket_number(time, edges[: middle + 1], type_name, first)
        after = self.bucket_number(time, edges[middle:], type_name, first + middle)
        return f"CASE WHEN {time} < {edges[middle]} THEN {before} ELSE {after} END"


class Postgres(Dialect):
    driver = "postgresql+psycopg"
    quote_mark = '"'

    def prepared(self, url: URL, timeout: int) -> tuple[URL, dict[str, Any]]:
        defaults = {"application_name": "offbeat source", "connect_timeout": str(min(_seconds(timeout), 10))}
        # Nothing is prepared or set beyond the transaction, since a pooler hands the session on.
        return url.set(query={**defaults, **url.query}), {"prepare_threshold": None, "client_encoding": "utf8"}

    def preamble(self, connection: Any, timeout: int) -> list[str]:
        return ["SET TRANSACTION READ ONLY", f"SET LOCAL statement_timeout = {min(timeout // 1000, 2**31 - 1)}"]

    def interrupt(self, connection: Any) -> None:
        # Not a cancel request, which a server that has stopped answering would not take either.
        with suppress(OSError), socket.socket(fileno=os.dup(connection.fileno())) as line:
            line.shutdown(socket.SHUT_RDWR)

    def bucket_number(self, time: str, edges: Sequence[str], type_name: str, first: int = 1) -> str:
        return f"width_bucket(CAST({time} AS {type_name}), CAST(ARRAY[{', '.join(edges)}] AS {type_name}[]))"


class MySql(Dialect):
    driver = "mysql+pymysql"

    def prepared(self, url: URL, timeout: int) -> tuple[URL, dict[str, Any]]:
        seconds = _seconds(timeout) + 1
        return url, {"connect_timeout": min(seconds, 10), "read_timeout": seconds, "write_timeout": seconds}

    def preamble(self, connection: Any, timeout: int) -> list[str]:
        is_mariadb = "mariadb" in connection.get_server_info().lower()
        limit = f"max_statement_time = {timeout / SECOND}" if is_mariadb else f"max_execution_time = {timeout // 1000}"
        return [f"SET time_zone = '+00:00', {limit}", "START TRANSACTION READ ONLY"]

    def as_text(self, sql: str) -> str:
        # Or `de` and `DE` would be one group, under whichever spelling came first.
        return f"CAST({sql} AS char CHARACTER SET utf8mb4) COLLATE utf8mb4_bin"


class Sqlite(Dialect):
    """It quotes with backticks, since a misspelt name in double quotes would pass for a string."""

    driver = "sqlite"
    placeholder = "?"

    def prepared(self, url: URL, timeout: int) -> tuple[URL, dict[str, Any]]:
        path = (url.database or "").replace("%", "%25").replace("?", "%3F").replace("#", "%23")
        return url.set(database=f"file:{path}", query={"mode": "ro", "uri": "true"}), {"timeout": timeout / SECOND}

    def preamble(self, connection: Any, timeout: int) -> list[str]:
        return ["PRAGMA query_only = on"]

    def interrupt(self, connection: Any) -> None:
        connection.interrupt()


DIALECTS: dict[str, Dialect] = {
    **dict.fromkeys(("postgresql", "postgres"), Postgres()),
    **dict.fromkeys(("mysql", "mariadb"), MySql()),
    "sqlite": Sqlite(),
}


def _seconds(micros: int) -> int:
    return math.ceil(micros / SECOND)
