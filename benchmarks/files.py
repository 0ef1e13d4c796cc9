"""How fast the file reader streams each format, and in how much memory.

python benchmarks/files.py [ROWS]
"""

import multiprocessing
import os
import resource
import sys
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import numpy as np
import polars as pl

from offbeat.ingest.files import FileOptions, stream_file


def write_files(folder: Path, rows: int) -> None:
    values = np.random.default_rng(0).normal(50, 5, rows)
    epoch = pl.DataFrame({"timestamp": 1_500_000_000 + 10 * np.arange(rows), "value": values})
    dated = epoch.with_columns(pl.from_epoch("timestamp"))
    epoch.write_csv(folder / "unix seconds.csv")
    dated.write_csv(folder / "ISO 8601.csv", datetime_format="%Y-%m-%dT%H:%M:%SZ")
    dated.write_csv(folder / "German.csv", separator=";", decimal_comma=True, datetime_format="%d.%m.%Y %H:%M:%S")
    epoch.with_columns(host=pl.format("host-{}", pl.row_index() % 1000)).write_csv(folder / "1,000 series.csv")
    epoch.write_ndjson(folder / "lines.jsonl")
    dated.write_parquet(folder / "typed.parquet")


def measure(path: Path) -> str:
    start = time.process_time()
    rows = sum(len(piece.times) for piece in stream_file(path, FileOptions()))
    seconds = time.process_time() - start
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / (2**20 if sys.platform == "darwin" else 2**10)
    return f"{path.name:20} {rows / seconds / 1e6:6.1f}M rows a CPU second, at most {peak:.0f} MB"


def main() -> None:
    os.environ["POLARS_MAX_THREADS"] = "1"
    # A new process for each task, so that each has its own peak of memory.
    fresh = ProcessPoolExecutor(1, multiprocessing.get_context("spawn"), max_tasks_per_child=1)
    with tempfile.TemporaryDirectory() as folder, fresh:
        fresh.submit(write_files, Path(folder), int(sys.argv[1]) if sys.argv[1:] else 2_500_000).result()
        for line in fresh.map(measure, sorted(Path(folder).iterdir())):
            print(line)


if __name__ == "__main__":
    main()
