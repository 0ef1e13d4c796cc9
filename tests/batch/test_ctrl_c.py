import os
import signal
import subprocess
import sys

import pytest

from tests.support.service import environment

# The wait stands for a pool's result, and the thread for one that is still at work.
COMMAND = """
import signal, threading
signal.signal(signal.SIGINT, signal.default_int_handler)
from offbeat.cli import main

def wait_for_ever(_):
    threading.Thread(target=threading.Event().wait).start()
    threading.Timer(0.1, print, ["waiting"], {"flush": True}).start()
    threading.Event().wait()

def load(name, load=main.import_module):
    module = load(name)
    module.run = wait_for_ever
    return module

main.import_module = load
main.main(["backtest", "a.csv", "--out", "out"])
"""


@pytest.mark.heavy
def test_ctrl_c_ends_a_command_that_has_loaded_polars_and_waits_for_its_threads():
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    with subprocess.Popen([sys.executable, "-c", COMMAND], env=environment(), **pipes) as command:
        try:
            assert command.stdout.readline() == b"waiting\n"
            os.kill(command.pid, signal.SIGINT)
            assert command.communicate(timeout=60) == (b"", b"")
            assert command.returncode == 130
        finally:
            command.kill()
