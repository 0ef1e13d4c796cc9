"""What the worker relies on: results are a function of the samples, however they are batched, stored or restored."""

import subprocess
import sys

import numpy as np
import pandas as pd
import pytest

from offbeat.detect.learn import learn
from offbeat.detect.model import MODEL, PROFILE, new_models
from offbeat.detect.records import Ending, Status
from offbeat.detect.replay import replay
from offbeat.detect.scoring import Rulebook, score, waiting_for
from offbeat.detect.summary import summarise
from offbeat.rules import Rule
from offbeat.units import DAY, FAR_FUTURE, FAR_PAST, HOUR, MINUTE, SECOND
from tests.detect.scenes import EXTREMES, MONDAY, assert_finite, daily_wave, every, history_of, noise, run


def troubled(seed, count=4000):
    times = MONDAY + np.cumsum(np.random.default_rng(seed).integers(MINUTE, 5 * MINUTE, count))
    values = daily_wave(times) + noise(2, count, seed)
    values[2000:2010] += 60
    values[3000:] -= 45
    return times, values


def score_one(model, times, values, profiles=()):
    rulebook = Rulebook()
    rule_ids, offsets = [rulebook.index(Rule())], np.array([0, len(times)])
    return score(
        model, [0], rule_ids, rulebook, offsets, times, values, np.array([*profiles], PROFILE), [len(profiles) - 1]
    )


def test_a_fleet_in_uneven_batches_with_restarts_equals_each_series_replayed_alone():
    settings = [{}, {"timezone": "Asia/Kathmandu", "holidays": "US"}, {"direction": "up", "for": "10m"}]
    rules, series = [Rule().updated(s) for s in settings], [troubled(seed) for seed in range(3)]
    histories, rulebook, rng = [history_of(*s) for s in series], Rulebook(), np.random.default_rng(0)
    models, rows, position = new_models(5), np.array([4, 0, 2]), np.zeros(3, int)
    results, closed = [b""] * 3, [[], [], []]
    while (position < 4000).any():
        models = np.frombuffer(bytearray(models.tobytes()), MODEL)
        cuts = [slice(start, start + rng.integers(0, 200)) for start in position]
        batch = [(times[cut], values[cut]) for (times, values), cut in zip(series, cuts, strict=True)]
        offsets = np.cumsum([0] + [len(times) for times, _ in batch])
        profiles, profile_rows = np.zeros(3, PROFILE), np.full(3, -1)
        for k, model in enumerate(models[rows]):
            if model["fit_through"] != FAR_PAST and rng.random() < 0.5:
                slots = histories[k].slots(model["fit_since"], model["fit_through"])
                profiles[k], profile_rows[k] = learn(slots, model["fit_through"], rules[k]).profile, k
        times, values = map(np.concatenate, zip(*batch, strict=True))
        rule_ids = [rulebook.index(rule) for rule in rules]
        scored = score(models, rows, rule_ids, rulebook, offsets, times, values, profiles, profile_rows)
        for k in range(3):
            results[k] += scored.results[offsets[k] :][: scored.done[k]].tobytes()
            closed[k] += [i.item() for i in scored.incidents[scored.incident_series == k] if i["ending"]]
        position += scored.done

    for k in range(3):
        alone = run(*series[k], **settings[k])
        assert results[k] == alone.results.tobytes()
        assert closed[k] == alone.incidents.tolist() != []


def test_days_summarise_alike_apart_and_together_and_a_cut_sees_no_later_sample():
    times, values = troubled(1)
    days = [summarise(times[times // DAY == day], values[times // DAY == day]) for day in np.unique(times // DAY)]
    assert b"".join(day.tobytes() for day in days) == summarise(times, values).tobytes()
    assert max(map(len, days)) <= 288
    for through in times[1500:1510]:
        kept = (times >= MONDAY + DAY) & (times <= through)
        cut = history_of(times, values).slots(MONDAY + DAY, through)
        assert cut.tobytes() == summarise(times[kept], values[kept]).tobytes()


def test_an_open_incident_is_reported_only_by_calls_that_change_it():
    times, values = every(SECOND, 1000), 50 + noise(1, 1000)
    values[900] = 90
    model = new_models(1)
    assert len(score_one(model, times[:900], values[:900]).incidents) == 0
    (opened,) = score_one(model, times[900:902], values[900:902]).incidents
    assert (opened["started_at"], opened["ended_at"], opened["value"]) == (times[900], FAR_FUTURE, 90)
    assert len(score_one(model, times[902:904], values[902:904]).incidents) == 0
    (closed,) = score_one(model, times[904:], values[904:]).incidents
    assert (closed["ended_at"], closed["ending"]) == (times[901], Ending.RECOVERED)
    assert model["incident"]["started_at"] == FAR_PAST


def test_a_failed_fit_keeps_the_old_profile_until_a_later_one_works():
    times, values = troubled(0)
    model, history = new_models(1), history_of(times, values)
    replay(model, Rule(), history, until=times[1499])
    stop = 1500 + score_one(model, times[1500:], values[1500:]).done[0]
    through, table = model["fit_through"][0], model["profile"]["table"].copy()
    broken = history.slots(MONDAY, through).copy()
    broken["mean"] = np.nan
    failed = learn(broken, through, Rule())
    assert failed.error

    score_one(model, times[stop : stop + 1], values[stop : stop + 1], [failed.profile])
    assert (model["status"], model["profile_through"]) == (Status.FIT_FAILED, through)
    assert table.any()
    assert (model["profile"]["table"] == table).all()
    replay(model, Rule(), history)
    assert model["status"] == Status.WATCHING


@pytest.mark.parametrize("watch", [True, False])
def test_averages_equal_those_of_pandas(watch):
    times, values = troubled(2)
    results = run(times, values, watch=watch, ema_span=20).results
    np.testing.assert_allclose(results["cma"], pd.Series(values).expanding().mean(), rtol=1e-12)
    np.testing.assert_allclose(results["ema"], pd.Series(values).ewm(span=20, adjust=False).mean(), rtol=1e-12)


YEAR_1, YEAR_9999 = -62_135_596_800 * SECOND, 253_402_300_799 * SECOND


@pytest.mark.parametrize("kind", EXTREMES)
@pytest.mark.parametrize("start", [YEAR_1, YEAR_9999 - 599 * HOUR], ids=["year 1", "year 9999"])
def test_seasons_stay_finite_for_extreme_values_at_the_ends_of_the_calendar(kind, start):
    values = EXTREMES[kind](np.random.default_rng(0), 600)
    assert_finite(run(every(HOUR, 600, start), values, timezone="Pacific/Auckland", holidays="NZ"), "trend", "seasonal")


def test_a_learning_series_has_no_score_and_says_what_it_lacks():
    young = run(every(HOUR, 5), noise(1, 5))
    assert young.model["status"] == Status.LEARNING
    assert np.isnan(young.results["score"]).all()
    assert waiting_for(young.model) == "9 more samples, about 9 h"
    assert np.isnan(run(every(HOUR, 14), noise(1, 14)).results["score"]).tolist() == [True] * 13 + [False]


def test_a_first_day_of_seconds_needs_few_fits_and_a_small_model():
    assert 3 <= len(run(every(SECOND, 86_400), noise(1, 86_400)).fits) <= 12
    assert MODEL.itemsize <= 7_600


def test_scoring_loads_no_library_that_only_learning_needs():
    probe = "import sys, offbeat.detect.scoring; print({'sklearn', 'statsmodels'} & set(sys.modules))"
    command = [sys.executable, "-c", f"import sys; sys.path[:0] = {sys.path!r}; {probe}"]
    assert subprocess.run(command, capture_output=True, text=True, check=True).stdout.strip() == "set()"
