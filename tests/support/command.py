"""Running a command in the test's own process, which is far quicker than starting one."""

import io
import signal
import sys
from contextlib import redirect_stderr, redirect_stdout
from typing import NamedTuple
from unittest.mock import patch

from offbeat.cli.main import main


class Ended(NamedTuple):
    status: int
    out: str
    errors: str


def offbeat(*words):
    out, errors = io.StringIO(), io.StringIO()
    handlers = {number: signal.getsignal(number) for number in (signal.SIGINT, signal.SIGTERM)}
    try:
        with redirect_stdout(out), redirect_stderr(errors), patch("os._exit", sys.exit):
            main([str(word) for word in words])
    except SystemExit as end:
        status, said = (1, end.code + "\n") if isinstance(end.code, str) else (end.code or 0, "")
        return Ended(status, out.getvalue(), errors.getvalue() + said)
    finally:
        for number, handler in handlers.items():
            signal.signal(number, handler)
