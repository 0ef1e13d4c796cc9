"""
Time `offbeat backtest` against river's Holt-Winters with a Gaussian scorer, from the same files to result files.

    python benchmarks/backtest_speed.py [FOLDER]

FOLDER holds CSV files, gzipped or not, of `timestamp,value` in Unix seconds. Without one, 70 series of 25 days of
minutes are generated. Each side is timed as a whole process, with its imports, reading, learning and writing, first
held to one core and then on all. It needs Linux and `pip install river`.
"""

import os
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from pathlib import Path

import numpy as np
import polars as pl

DAY_SECONDS = 86_400


def write_inputs(source: Path | None, folder: Path) -> int:
    if source:
        tables = [pl.read_csv(path, infer_schema_length=None) for path in sorted(source.glob("*.csv*"))]
    else:
        random, times = np.random.default_rng(0), 1_700_000_000 + 60 * np.arange(25 * 1440)
        wave = 100 + 30 * np.sin(2 * np.pi * times / DAY_SECONDS)
        tables = [pl.DataFrame({"timestamp": times, "value": random.normal(wave, 3)}) for _ in range(70)]
    for number, table in enumerate(tables):
        table.select("timestamp", "value").write_csv(folder / f"{number:04}.csv")
    return sum(table["value"].count() for table in tables)


def river_file(path: Path, out: Path) -> None:
    from river import anomaly, time_series

    table = pl.read_csv(path, schema_overrides={"value": pl.Float64}).drop_nulls()
    season = max(2, round(DAY_SECONDS / table["timestamp"].diff().median()))
    model = time_series.HoltWinters(alpha=0.3, beta=0.01, gamma=0.1, seasonality=season)
    scorer = anomaly.GaussianScorer()
    expected, scores = np.full(len(table), np.nan), np.full(len(table), np.nan)
    for row, value in enumerate(table["value"].to_list()):
        if row > season:
            expected[row] = forecast = model.forecast(1)[0]
            scores[row] = scorer.score_one(None, value - forecast)
            scorer.learn_one(None, value - forecast)
        model.learn_one(value)
    table.with_columns(expected=expected, score=scores).write_csv(out / path.name)


def run_river(cores: str, out: str, *files: str) -> None:
    work, paths = partial(river_file, out=Path(out)), [Path(file) for file in files]
    if cores == "one":
        list(map(work, paths))
    else:
        with ProcessPoolExecutor() as pool:
            list(pool.map(work, paths))


def seconds_for(*words: object) -> float:
    start = time.perf_counter()
    subprocess.run([sys.executable, *map(str, words)], check=True, capture_output=True)
    return time.perf_counter() - start


def main() -> None:
    with tempfile.TemporaryDirectory() as inputs, tempfile.TemporaryDirectory() as out:
        samples = write_inputs(Path(sys.argv[1]) if sys.argv[1:] else None, Path(inputs))
        files = sorted(Path(inputs).iterdir())
        backtest = ("-m", "offbeat", "backtest", "--out", out)
        seconds_for(*backtest, files[0])  # The first run after installing compiles the detector.
        print(f"{samples:,} samples in {len(files)} files")
        every_core = os.sched_getaffinity(0)
        for cores, allowed in (("one", {max(every_core)}), ("all", every_core)):
            os.sched_setaffinity(0, allowed)
            ours, theirs = seconds_for(*backtest, *files), seconds_for(__file__, "--river", cores, out, *files)
            print(f"Cores: {len(allowed)}, offbeat {ours:.1f} s, river {theirs:.1f} s, {theirs / ours:.2f}x as long")


if __name__ == "__main__":
    run_river(*sys.argv[2:]) if sys.argv[1:2] == ["--river"] else main()
