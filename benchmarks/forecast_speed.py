"""
Time `offbeat forecast` against statsforecast's MSTL, on the same hourly files.

    python benchmarks/forecast_speed.py [FOLDER] [--peer-python PYTHON]

FOLDER holds CSV files, gzipped or not, of `timestamp,value`, an hour apart. Without one, 400 series are generated.
The last 48 points of each are held out. offbeat is timed as a whole process, with its imports and files; the peer
only while it fits and predicts, on one core. PYTHON is an interpreter that has statsforecast.
"""

import argparse
import json
import resource
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import pandas as pd

HORIZON = 48


def generated_series(count: int = 400, length: int = 900) -> list[np.ndarray]:
    random, hours = np.random.default_rng(0), np.arange(length)
    shape = (1 + 0.4 * np.sin(2 * np.pi * hours / 24)) * np.where(hours % 168 >= 120, 0.7, 1)
    return [(100 + random.normal(0, 0.3, length).cumsum()) * shape + random.normal(0, 3, length) for _ in range(count)]


def run_offbeat(files: list[Path], out: Path) -> tuple[float, float, np.ndarray]:
    command = [sys.executable, "-m", "offbeat", "forecast", "--horizon", str(HORIZON), "--out", out]
    subprocess.run([*command, files[0]], check=True, capture_output=True)  # Compiles the kernels, if need be.
    start, start_cpu = time.perf_counter(), sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])
    subprocess.run([*command, *files], check=True, capture_output=True)
    seconds, cpu = time.perf_counter() - start, sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]) - start_cpu
    return seconds, cpu, np.array([pd.read_csv(out / file.name).expected for file in files])


def run_peer(folder: Path) -> None:
    from statsforecast.models import MSTL

    def predict(values: np.ndarray) -> list[float]:
        return MSTL(season_length=[24, 168]).forecast(values, HORIZON, level=[95])["mean"].tolist()

    series = [pd.read_csv(file).value.to_numpy(float) for file in sorted(folder.glob("*.csv"))]
    predict(series[0])
    start, start_cpu = time.perf_counter(), time.process_time()
    expected = [predict(values) for values in series]
    print(json.dumps([time.perf_counter() - start, time.process_time() - start_cpu, expected]))


def compare(series: list[np.ndarray], peer_python: str, folder: Path) -> None:
    files = [folder / f"{number:05}.csv" for number in range(len(series))]
    for file, values in zip(files, series, strict=True):
        past = values[:-HORIZON]
        pd.DataFrame({"timestamp": 1_600_000_000 + 3600 * np.arange(len(past)), "value": past}).to_csv(
            file, index=False
        )
    peer = subprocess.run([peer_python, __file__, folder, "--as-peer"], check=True, stdout=subprocess.PIPE)
    results = {"offbeat": run_offbeat(files, folder / "out"), "statsforecast MSTL": json.loads(peer.stdout)}
    actual = np.array([values[-HORIZON:] for values in series])
    for name, (seconds, cpu, expected) in results.items():
        smape = np.mean(200 * np.abs(actual - expected) / (np.abs(actual) + np.abs(expected)))
        print(f"{name:20}{seconds:7.1f} s{cpu:7.1f} CPU s   sMAPE {smape:.2f}")
    ours, theirs = results.values()
    print(f"{len(series)} series: {theirs[0] / ours[0]:.1f} times as fast, {theirs[1] / ours[1]:.1f} by CPU time")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("folder", nargs="?", type=Path)
    parser.add_argument("--peer-python", default=sys.executable)
    parser.add_argument("--as-peer", action="store_true", help=argparse.SUPPRESS)
    arguments = parser.parse_args()
    if arguments.as_peer:
        return run_peer(arguments.folder)
    given = arguments.folder and [
        pd.read_csv(file).value.to_numpy() for file in sorted(arguments.folder.glob("*.csv*"))
    ]
    with tempfile.TemporaryDirectory() as folder:
        return compare(given or generated_series(), arguments.peer_python, Path(folder))


if __name__ == "__main__":
    main()
