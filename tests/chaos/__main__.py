"""The long form, which `make chaos` runs."""

import argparse
import os
import signal
import sys
import tempfile
from functools import partial
from pathlib import Path

from tests.chaos.harness import run_chaos

parser = argparse.ArgumentParser(prog="python -m tests.chaos", description="See docs/recovery.md.")
parser.add_argument("--faults", type=int, default=200)
parser.add_argument("--seed", type=int, default=1)
arguments = parser.parse_args()

# The caller's settings may name a database that matters.
for name in [name for name in os.environ if name.startswith("OFFBEAT_") and name != "OFFBEAT_POSTGRES_BIN"]:
    del os.environ[name]
os.environ["OFFBEAT_CONFIG"] = os.devnull
for ending in (signal.SIGTERM, signal.SIGHUP):
    signal.signal(ending, lambda *_: sys.exit(1))  # Unwinding stops the commands and unmounts the disk.
folder = Path(tempfile.mkdtemp(prefix="offbeat-chaos-"))
print(f"The commands' logs are in {folder}.")
problems, counts = run_chaos(folder, arguments.faults, arguments.seed, partial(print, flush=True))
for name, count in counts.items():
    print(f"{count:8,} {name}")
if problems:
    sys.exit("\n".join(problems))
print("Nothing was lost.")
