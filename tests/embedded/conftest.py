import subprocess
import sys
from pathlib import Path

import pytest

import offbeat

COMMAND = """
import os
import signal
import sys
from pathlib import Path
import psycopg
from offbeat.store.embedded import embedded_postgres

signal.signal(signal.SIGINT, signal.default_int_handler)  # `make test &` hands it down as ignored.
with embedded_postgres(Path(sys.argv[1])) as url, psycopg.connect(url) as connection:
    if "fork" in sys.argv and os.fork() == 0:
        sys.stdin.read()
        os._exit(0)
    try:
        print(url, flush=True)
        sys.stdin.read()
    except KeyboardInterrupt:
        print(*connection.execute("SELECT 'still served'").fetchone(), flush=True)
"""


@pytest.fixture
def command():
    """Starts processes that print the server's URL, and then use it until their input is closed."""
    started = []

    def start(*arguments):
        process = subprocess.Popen(
            [sys.executable, "-c", COMMAND, *arguments],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            text=True,
            cwd=Path(offbeat.__file__).parents[1],
            start_new_session=True,
        )
        started.append(process)
        return process

    yield start
    for process in started:
        with process:
            process.kill()
