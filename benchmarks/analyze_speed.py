"""
Time `offbeat analyze`, with its report, on a million generated minutes.

    python benchmarks/analyze_speed.py
"""

import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import polars as pl

POINTS = 1_000_000


def main() -> None:
    minutes, noise = np.arange(POINTS), np.random.default_rng(0).normal(0, 3, POINTS)
    season = (1 + 0.3 * np.sin(2 * np.pi * minutes / 1440)) * np.where(minutes // 1440 % 7 > 4, 0.7, 1)
    values = (100 + 2e-5 * minutes) * season + noise
    with tempfile.TemporaryDirectory() as folder:
        source, report = Path(folder, "load.csv"), Path(folder, "report.html")
        pl.DataFrame({"timestamp": 1_600_000_020 + 60 * minutes, "value": values.round(3)}).write_csv(source)
        start = time.perf_counter()
        subprocess.run([sys.executable, "-m", "offbeat", "analyze", source, "--out", report], check=True)
        seconds, spent = time.perf_counter() - start, os.times()
        cpu = spent.children_user + spent.children_system
        print(
            f"\n{POINTS:,} points: {seconds:.1f} s, {cpu:.1f} CPU s; a report of {report.stat().st_size / 1e6:.0f} MB"
        )


if __name__ == "__main__":
    main()
