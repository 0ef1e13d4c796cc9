"""What every detector promises, the default included."""

import numpy as np
import pytest

from offbeat.detect.classics import replay
from offbeat.detect.model import MODEL, new_models
from offbeat.detect.records import Reason
from offbeat.detect.summary import History, summarise
from offbeat.rules import Rule
from offbeat.units import DAY, HOUR, MINUTE, SECOND, day_start
from tests.classics.scenes import DROP, SPIKE, START, run, troubled
from tests.detect.scenes import EXTREMES, assert_finite

pytestmark = pytest.mark.filterwarnings("error")


@pytest.mark.parametrize("step", [2 * MINUTE, 10 * MINUTE])
def test_any_batches_from_checkpoints_and_summaries_equal_one_run(detector, step):
    times, values = troubled(step)
    times[500:] += 3 * DAY + 7 * SECOND
    whole, rule = run(detector, times, values), Rule(detector=detector)
    stops = np.cumsum(np.random.default_rng(0).choice([1, 1, 2, 7, 90], 200))
    saved, parts = new_models(1).tobytes(), []
    for stop in [*stops[stops < len(times)], len(times)]:
        model = np.frombuffer(bytearray(saved), MODEL)
        cut = np.searchsorted(times, day_start(int(model["last_time"][0])))
        history = History(summarise(times[:cut], values[:cut]), times[cut:stop], values[cut:stop])
        parts.append(replay(model, rule, history))
        saved = model.tobytes()

    assert b"".join(part.results.tobytes() for part in parts) == whole.results.tobytes()
    assert [incident for part in parts for incident in part.incidents.tolist()] == whole.incidents.tolist() != []
    assert [fit.through for part in parts for fit in part.fits] == [fit.through for fit in whole.fits]
    assert len(whole.fits) < 20


def test_a_spike_and_a_drop_are_anomalies_and_most_samples_are_not(detector):
    times, values = troubled()
    results = run(detector, times, values).results
    assert np.isnan(results["score"][:5]).all()
    assert np.isfinite(results["score"][64:]).all()
    assert values[SPIKE] > results["upper"][SPIKE] > results["expected"][SPIKE] > results["lower"][SPIKE]
    assert results["reason"][[SPIKE, DROP]].tolist() == [Reason.SPIKE, Reason.DROP]
    assert ((results["score"] > 1) == (results["reason"] > 0)).all()
    assert (results["reason"][300:SPIKE] > 0).mean() < 0.2


@pytest.mark.parametrize(("direction", "wanted"), [("up", [True, False]), ("down", [False, True])])
def test_direction_leaves_the_other_side_alone(detector, direction, wanted):
    assert (run(detector, *troubled(), direction=direction).results["reason"][[SPIKE, DROP]] > 0).tolist() == wanted


def test_sensitivity_moves_the_band(detector):
    low, high = (run(detector, *troubled(), sensitivity=level).results for level in ("low", "high"))
    assert (low["upper"] - low["lower"])[SPIKE] > (high["upper"] - high["lower"])[SPIKE]


def test_min_change_max_and_for_decide_what_opens_an_incident(detector):
    times, values = troubled()
    values[10] = values[800:810] = 150
    results = run(detector, times, values, min_change=500, max=140, **{"for": "30m"}).results
    assert np.flatnonzero(results["reason"]).tolist() == [10, SPIKE, *range(800, 810)]
    assert np.flatnonzero(results["alert"]).tolist() == [803]


def test_an_unwatched_series_is_neither_scored_nor_fitted(detector):
    replayed = run(detector, *troubled(), watch=False)
    assert np.isnan(replayed.results["score"]).all()
    assert replayed.fits == []


def test_a_flat_line_is_normal_until_it_moves(detector):
    values = np.append(np.full(300, 0.1), 5)
    assert np.flatnonzero(run(detector, START + HOUR * np.arange(301), values).results["reason"]).tolist() == [300]


@pytest.mark.parametrize("kind", EXTREMES)
def test_extreme_input_gives_finite_results(detector, kind):
    for times in (START + np.arange(200), -719_000 * DAY + 6000 * DAY * np.arange(200)):
        assert_finite(run(detector, times, EXTREMES[kind](np.random.default_rng(0), 200)))
