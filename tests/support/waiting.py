"""Waiting for another process."""

import time
from contextlib import suppress

import httpx
import psycopg

PATIENCE_SECONDS = 180  # Only a failure waits this long.


class StuckError(Exception):
    pass


def wait_for(what, condition, seconds=PATIENCE_SECONDS):
    """Other processes give no sign but their answers, and may give none for a while."""
    deadline = time.monotonic() + seconds
    while time.monotonic() < deadline:
        with suppress(psycopg.OperationalError, httpx.TransportError):
            if answer := condition():
                return answer
        time.sleep(0.15)
    raise StuckError(f"waited {seconds} s for {what}")
