"""A connection that notices when its server has gone without a word.

TCP's own time-outs do that only for the nearest hop. A proxy goes on acknowledging packets for a server that is gone.
"""

import time
from collections.abc import Callable, Generator
from contextlib import closing
from typing import Any, TypeVar

import psycopg

SILENT_SECONDS = 10

_SECONDS_FOR_A_CHECK = 3
_SECONDS_UNDER_WAY = 1  # For an answer that was sent just before the check.
_IS_AT_WORK = (
    "SELECT FROM pg_stat_activity"
    " WHERE pid = %s AND usename = session_user AND wait_event_type IS DISTINCT FROM 'Client'"
)

Result = TypeVar("Result")
Steps = Generator[Any, Any, Result]


class Server:
    """What the connections to one address share."""

    def __init__(self, options: dict[str, Any]) -> None:
        self._options = options
        # Of lost connections, by pid and start. The server may not have heard, and then keeps their locks.
        self.abandoned_transactions: set[tuple[int, str]] = set()

    def connect(self) -> "Connection":
        # Prepared plans do not survive a pooler, and one made on an empty inbox is ruinous on a full one.
        connection = Connection.connect(prepare_threshold=None, **self._options)
        connection.server = self
        return connection


class Connection(psycopg.Connection[Any]):
    """A statement may take any time, for as long as a second connection finds the server at work on it."""

    server: Server
    backend_pid: int | None = None  # For the length of a transaction, since a pooler gives each another backend.
    _is_a_check = False

    def wait(self, gen: Steps[Result], *args: Any, **options: Any) -> Result:
        if self._is_a_check:
            return super().wait(self._watched(gen, _SECONDS_FOR_A_CHECK, lambda: False), *args, **options)
        return super().wait(self._watched(gen, SILENT_SECONDS, self._may_yet_answer), *args, **options)

    def _watched(self, steps: Steps[Result], seconds: float, may_yet_answer: Callable[[], bool]) -> Steps[Result]:
        """psycopg resumes `steps` ten times a second, and tells it whether the socket is ready."""
        try:
            wanted = next(steps)
            deadline, is_last_chance = time.monotonic() + seconds, False
            while True:
                if ready := (yield wanted):
                    deadline, is_last_chance = time.monotonic() + seconds, False
                elif time.monotonic() > deadline:
                    if is_last_chance:
                        self.pgconn.finish()
                        raise psycopg.OperationalError(f"the server has not answered for {seconds:g} s")
                    is_last_chance = not may_yet_answer()
                    deadline = time.monotonic() + (_SECONDS_UNDER_WAY if is_last_chance else seconds)
                wanted = steps.send(ready)
        except StopIteration as end:
            result: Result = end.value
            return result

    def _may_yet_answer(self) -> bool:
        try:
            check = self.server.connect()
        except psycopg.Error as error:
            # A server with no free connection refuses too, which is no reason to throw a transaction's work away.
            return self.backend_pid is not None and not isinstance(error, psycopg.errors.ConnectionTimeout)
        with closing(check):
            check._is_a_check, check.autocommit = True, True
            try:
                return bool(check.execute(_IS_AT_WORK, [self.backend_pid or self.info.backend_pid]).rowcount)
            except psycopg.Error:
                return True  # A pooler with no backend to spare. It has a time-out of its own.
