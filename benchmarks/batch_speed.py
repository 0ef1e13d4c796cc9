"""Seconds that the batch commands take in one process, and on all cores. It needs a quiet machine.

python benchmarks/batch_speed.py [SERIES]
"""

import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import polars as pl

DAYS, SAMPLES_A_DAY = 14, 288
COMMANDS = (
    ["import", "load.parquet"],
    ["relearn", "load"],
    ["backtest", "load", "--out", "out"],
    ["forecast", "load", "--horizon", "288", "--out", "out"],
)


def write_series(path, series):
    steps = np.arange(DAYS * SAMPLES_A_DAY)
    wave = 100 + 30 * np.sin(steps / SAMPLES_A_DAY * 2 * np.pi)
    columns = {
        "time": np.tile(1_767_225_600 + steps * 86_400 // SAMPLES_A_DAY, series),
        "host": np.repeat([f"host{number}" for number in range(series)], len(steps)),
        "value": np.tile(wave, series) + np.random.default_rng(0).normal(0, 2, series * len(steps)),
    }
    pl.DataFrame(columns).write_parquet(path)


def run_all(series, flags):
    with tempfile.TemporaryDirectory() as folder:
        write_series(Path(folder, "load.parquet"), series)
        environment = {**os.environ, "OFFBEAT_DATA_DIR": f"{folder}/data", "OFFBEAT_DATABASE_URL": ""}
        for words in (["migrate"], *([*command, *flags] for command in COMMANDS)):
            started = time.perf_counter()
            command = [sys.executable, "-m", "offbeat", *words]
            subprocess.run(command, cwd=folder, env=environment, check=True, stdout=subprocess.DEVNULL)
            yield words[0], time.perf_counter() - started


if __name__ == "__main__":
    count = int(sys.argv[1]) if len(sys.argv) > 1 else 400
    list(run_all(1, []))  # Compiles.
    alone, together = dict(run_all(count, ["--jobs", "1"])), dict(run_all(count, []))
    for name, *_ in COMMANDS:
        print(f"{name}, {count} series: {alone[name]:.1f} s with --jobs 1, {together[name]:.1f} s by default")
