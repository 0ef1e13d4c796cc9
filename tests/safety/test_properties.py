"""What must hold for any samples, however they arrive."""

import numpy as np
import pytest

from offbeat.units import DAY, HOUR, MINUTE
from tests.push import wire
from tests.support.series import backtest

LARGEST = np.finfo(float).max
RESULTS = ("expected", "lower", "upper", "score", "cma", "ema", "trend", "seasonal")
EDGES = [0.0, -0.0, 5e-324, LARGEST, -LARGEST, 0.1]


def assert_finite(results):
    """A series has no score while it learns, at first or after a change that leaves its past useless."""
    is_scored = ~np.isnan(results["score"])
    assert is_scored.any()
    assert np.isfinite([results["cma"], results["ema"]]).all()
    for name in RESULTS:
        assert not np.isinf(results[name]).any(), name
        assert not np.isnan(results[name][is_scored]).any(), name


def any_floats(rng, count):
    return np.nan_to_num(rng.integers(0, 2**64, count, np.uint64).view(float))


@pytest.mark.parametrize("seed", range(40))
def test_any_finite_samples_give_finite_results(seed):
    """Three stretches, each with a level, a size of noise and a step of its own."""
    rng = np.random.default_rng(seed)
    levels, sizes = rng.choice([*EDGES, 1, 100, *any_floats(rng, 6)], (2, 3))
    gaps, counts = rng.choice([1, 1000, MINUTE, HOUR, DAY, 400 * DAY], 3), rng.integers(10, 60, 3)
    with np.errstate(over="ignore"):
        values = np.repeat(levels, counts) + np.repeat(sizes, counts) * rng.uniform(-1, 1, sum(counts))
    assert_finite(backtest(np.cumsum(np.repeat(gaps, counts)), values.clip(-LARGEST, LARGEST)))


def send(service, api, way, metric, times, values):
    pairs = list(zip(times.tolist(), values.tolist(), strict=True))
    if way == "sql":
        service.insert(metric, times, values)
    elif way == "json":
        api.post("/api/v1/samples", json=[{"metric": metric, "time": t, "value": v} for t, v in pairs])
    elif way == "influx":
        api.post("/write?precision=us", content="\n".join(f"{metric} value={v!r} {t}" for t, v in pairs))
    elif way == "prometheus":
        wire.write(api, wire.series(metric, *((t // 1000, v) for t, v in pairs)))
    else:
        gauge = {"name": metric, "gauge": {"dataPoints": [{"timeUnixNano": t * 1000, "asDouble": v} for t, v in pairs]}}
        api.post("/v1/metrics", json={"resourceMetrics": [{"scopeMetrics": [{"metrics": [gauge]}]}]})


@pytest.mark.parametrize("seed", range(2))
def test_any_split_over_any_ways_in_reads_back_bit_for_bit_and_scores_as_one_run(service, api, seed):
    rng, count = np.random.default_rng(seed), 150
    times = wire.NOON - 4 * DAY + 1000 * np.sort(rng.choice(4 * DAY // 1000, count, replace=False))
    any_bits, edges = any_floats(rng, count), rng.choice(EDGES, count)
    plain = rng.normal(100, 2, count) * np.where(rng.random(count) < 0.03, 3, 1)
    sent = {"any_bits": any_bits, "edges": edges, "plain": plain, "tiny": plain * 1e-300, "far": plain + 1e15}

    batches = {metric: np.split(np.arange(count), np.sort(rng.choice(count, 5))) for metric in sent}
    for turn in range(6):
        for metric, values in sent.items():
            way, batch = rng.choice(["sql", "json", "influx", "prometheus", "otlp"]), batches[metric][turn]
            send(service, api, way, metric, times[batch], values[batch])
        rng.choice([service.score, service.work, service.stop])()
    service.work()

    for metric, values in sent.items():
        stored = service.points(metric)
        assert stored.value.to_numpy().tobytes() == values.tobytes(), metric
        assert_finite({name: stored[name].to_numpy(float) for name in RESULTS})
        service.assert_equals_backtest(metric, times, values)
