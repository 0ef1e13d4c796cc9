"""Each classic does what its textbook says."""

import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from scipy.signal import lfilter
from sklearn.svm import OneClassSVM

from offbeat.detect.classics import kmeans, replay
from offbeat.detect.model import new_models
from offbeat.detect.records import Reason, Status
from offbeat.detect.summary import SLOT, History
from offbeat.errors import OffbeatError
from offbeat.rules import Rule
from offbeat.settings import load_settings
from offbeat.units import MINUTE
from tests.classics.scenes import DROP, START, run, troubled

TIMES = START + 10 * MINUTE * np.arange(1500)
NOISE = np.random.default_rng(0).normal(size=1500)
WAVE = 50 + 10 * np.sin(2 * np.pi * np.arange(1500) / 12) + 0.3 * NOISE
HEAVY = pytest.mark.heavy


def test_bollinger_bands_equal_those_of_pandas():
    before = pd.Series(WAVE).shift().rolling(20)
    results = run("bollinger", TIMES, WAVE).results
    np.testing.assert_allclose(results["expected"], before.mean())
    np.testing.assert_allclose(results["upper"], before.mean() + 1.96 * before.std())


def test_the_svm_flags_what_scikit_learn_does():
    values = NOISE * np.where(np.arange(1500) < 1480, 1, 4)
    replayed = run("svm", TIMES, values)
    known = replayed.fits[-1].through >= TIMES
    scaled = ((values - values[known].mean()) / values[known].std())[:, None]
    outside = OneClassSVM(gamma=0.01, nu=0.01, tol=1e-7).fit(scaled[known]).predict(scaled[~known]) < 0
    assert outside.sum() > 5
    assert (replayed.results["reason"][~known] > 0).tolist() == outside.tolist()


@pytest.mark.parametrize(("ar", "ma"), [([1, -0.7], [1]), ([1, -1], [1, -0.5])], ids=["AR(1)", "IMA(1,1)"])
def test_arima_leaves_only_the_shocks_of_its_process(ar, ma):
    values = 500 + lfilter(ma, ar, NOISE)
    results = run("arima", TIMES, values).results[1000:]
    assert np.std(values[1000:] - results["expected"] - NOISE[1000:]) < 0.2
    np.testing.assert_allclose(results["upper"] - results["expected"], 3, rtol=0.1)


@pytest.mark.parametrize("name", ["kmeans", pytest.param("lstm", marks=HEAVY), pytest.param("gan", marks=HEAVY)])
def test_a_method_that_learns_shapes_sees_a_wave_stall_within_its_usual_range(name):
    values = WAVE.copy()
    values[1400:1412] = 59
    results = run(name, TIMES, values).results
    assert np.std((values - results["expected"])[1000:1400]) < 0.4 * WAVE.std()
    assert (results["reason"][1000:1400] > 0).mean() < 0.03
    assert results["reason"][1400:1412].any()


def test_the_windows_that_hold_a_drop_are_odd_but_are_no_rise():
    times, values = troubled()
    assert set(run("kmeans", times, values).results["reason"][DROP + 1 : DROP + 12]) >= {Reason.UNUSUAL_PATTERN}
    assert not run("kmeans", times, values, direction="up").results["reason"][DROP : DROP + 12].any()


def test_a_failed_fit_says_why_and_keeps_the_earlier_one(monkeypatch):
    model, rule, history = new_models(1), Rule(detector="kmeans"), History(np.zeros(0, SLOT), TIMES, WAVE)
    replay(model, rule, history, until=TIMES[500])
    with monkeypatch.context() as patch:
        patch.setattr(kmeans.KMeans, "fit", lambda *_: 1 / 0)
        failing = replay(model, rule, history, until=TIMES[1000])
    assert {fit.error for fit in failing.fits} == {"ZeroDivisionError: division by zero"}
    assert model["status"] == Status.FIT_FAILED
    assert np.isfinite(failing.results["score"]).all()
    replay(model, rule, history)
    assert model["status"] == Status.WATCHING


def test_a_detector_whose_extra_is_missing_is_refused_with_the_settings(monkeypatch, tmp_path):
    monkeypatch.setitem(sys.modules, "torch", None)
    (tmp_path / "offbeat.toml").write_text('[[rule]]\ndetector = "gan"')
    with pytest.raises(OffbeatError, match=r"rule 1: detector = 'gan': .* pip install 'offbeat\[lstm\]'$"):
        load_settings({"config": tmp_path / "offbeat.toml"}, {})


@HEAVY
def test_the_entry_point_loads_no_method():
    probe = "import offbeat.detect.classics; print([m for m in sys.modules if 'classics.' in m or m == 'torch'])"
    command = [sys.executable, "-c", f"import sys; sys.path[:0] = {sys.path!r}; {probe}"]
    assert subprocess.run(command, capture_output=True, text=True, check=True).stdout.strip() == "[]"
