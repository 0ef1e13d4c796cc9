"""The worker that tutorials describe, which does everything for each series in turn."""

import statistics
import time

import numpy as np
import pandas as pd
from sklearn.svm import OneClassSVM
from sqlalchemy import Engine
from statsmodels.tsa.seasonal import STL

from benchmarks.scale.shapes import Shapes

_MINUTES = 3 * 1440  # About the least in which STL can find a daily season.


def seconds_a_series(engine: Engine, shapes: Shapes, sampled: int = 7) -> float:
    minutes = np.arange(_MINUTES)
    for shape in range(sampled):
        samples = {"series": shape, "time": pd.to_datetime(minutes, unit="m"), "value": shapes.history(shape, minutes)}
        pd.DataFrame(samples).to_sql("textbook_samples", engine, if_exists="append", index=False)
    return statistics.median(_work(engine, shape) for shape in range(sampled))


def _work(engine: Engine, shape: int) -> float:
    started = time.perf_counter()
    frame = pd.read_sql(f"SELECT time, value FROM textbook_samples WHERE series = {shape} ORDER BY time", engine)
    frame["cma"], frame["ema"] = frame.value.expanding().mean(), frame.value.ewm(span=50, adjust=False).mean()
    parts = STL(frame.value, period=1440, trend_jump=280, low_pass_jump=145).fit()  # R's jumps; without, far slower.
    frame["trend"], frame["seasonal"] = parts.trend, parts.seasonal
    scaled = (parts.resid / parts.resid.std()).to_frame()
    frame["anomaly"] = OneClassSVM(nu=0.01, gamma=0.01).fit_predict(scaled) < 0
    frame.tail(1).to_sql("textbook_results", engine, if_exists="append", index=False)
    return time.perf_counter() - started
