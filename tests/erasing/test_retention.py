"""Retention, and all that has to go on working after it has cut a series."""

import numpy as np
import pytest

from offbeat.detect.model import new_models
from offbeat.detect.replay import replay
from offbeat.detect.summary import SLOT, History
from offbeat.errors import OffbeatError
from offbeat.rules import Rule
from offbeat.settings import load_settings
from offbeat.store.database import Transaction, transaction
from offbeat.units import DAY, FAR_PAST, HOUR, MINUTE, to_micros
from offbeat.worker import catch_up
from tests.support.series import END, TODAY, backtest, daily


def keep(days):
    return f'[[rule]]\nmatch = "load"\nretention = "{days}d"\n'


def spiky(days, step=30 * MINUTE, seed=0):
    """With an incident early on and another a day before the end."""
    times, values = daily(days, step=step, seed=seed)
    values[[len(times) * 4 // 10, -DAY // step]] += 150
    return times, values


def stored(service, metric, times, values):
    service.load_history(metric, times, values)
    service.score()


def cut_at(service):
    return to_micros(service.sql("SELECT at FROM offbeat.cuts")[0].at)


def relearn(service):
    with transaction(service.engine) as tx:
        tx.run("ask_for_replay", ids=[1], since=FAR_PAST)
    service.score()


def assert_scores_as_if_uncut(service, times, values, rule=None):
    kept, points = times >= cut_at(service), service.points("load")
    wanted = backtest(times, values, rule)
    np.testing.assert_array_equal(points.time, times[kept])
    np.testing.assert_allclose(points.score.astype(float), wanted["score"][kept], atol=0.001)
    assert points.expected.iloc[-1] == wanted["expected"][-1]  # The last day is not rounded.
    assert [to_micros(row.started_at) for row in service.incidents("load")] == times[wanted["alert"]].tolist()


def test_without_a_retention_nothing_is_deleted_or_even_read(service, erase, monkeypatch):
    times, values = daily(2, end=END - 4000 * DAY, step=HOUR)
    stored(service, "load", times, values)
    service.worker.tidy_all()
    asked, run = [], Transaction.run
    with monkeypatch.context() as patch:
        patch.setattr(Transaction, "run", lambda *given, **named: asked.append(given[1]) or run(*given, **named))
        erase()
    assert "trim_outbox" in asked
    assert "list_series" not in asked
    service.assert_equals_backtest("load", times, values)


def test_old_samples_go_by_whole_days_and_only_where_the_rule_says(service, erase, monkeypatch):
    monkeypatch.setattr(catch_up, "WINDOW_SAMPLES", 3000)  # So that it takes several steps.
    times, values = spiky(12)
    for metric in ("load", "other"):
        stored(service, metric, times, values)
    incidents = service.incidents("load")
    service.configure(keep(4))
    erase()
    assert cut_at(service) == TODAY - 4 * DAY
    assert service.incidents("load") == incidents
    assert incidents[0].started_at.timestamp() * 1e6 < cut_at(service)
    assert service.sql("SELECT count(*) FROM offbeat.profiles") == [(2,)]
    service.assert_equals_backtest("other", times, values)
    relearn(service)
    assert_scores_as_if_uncut(service, times, values)


def test_late_samples_and_a_lost_model_score_as_if_nothing_had_been_cut(service, erase):
    times, values = spiky(12)
    late, live = len(times) - 170, np.arange(len(times) - 20, len(times))
    stored(service, "load", *(np.delete(column, [late, *live]) for column in (times, values)))
    service.configure(keep(5))
    erase()
    service.insert("load", times[late], values[late])
    service.score()
    service.crash()
    service.sql("DELETE FROM offbeat.checkpoints")
    service.insert("load", times[live], values[live])
    service.score()
    assert_scores_as_if_uncut(service, times, values)


@pytest.mark.heavy
def test_a_short_remainder_is_not_taken_for_the_whole_series(service, erase):
    times, values = daily(40, end=TODAY - 5 * DAY, step=4 * HOUR)
    stored(service, "load", times[:-1], values[:-1])
    service.configure(keep(2))
    erase()
    service.crash()
    service.sql("DELETE FROM offbeat.checkpoints")
    service.insert("load", times[-1], values[-1])
    service.score()
    assert len(service.points("load")) == 6  # Its last day stays until it retires.
    assert_scores_as_if_uncut(service, times, values)


@pytest.mark.heavy
def test_a_fit_that_straddles_the_cut_reads_the_same_history(service, erase):
    # Young and dense, it asks for a fit in the middle of a slot, shortly before the midnight of the cut.
    midnight = TODAY - 5 * DAY
    times = np.arange(midnight - 3 * DAY, midnight + DAY // 2, MINUTE)
    values = 100 + 40 * np.sin(times / DAY * 2 * np.pi) + np.random.default_rng(0).normal(0, 2, len(times))
    start = next(start for start in range(0, 1440, 7) if asks_for_a_fit(times[start:], values[start:], midnight))
    stored(service, "load", times[start:], values[start:])
    service.configure(keep(1))
    erase()
    relearn(service)
    assert cut_at(service) == midnight
    assert_scores_as_if_uncut(service, times[start:], values[start:])


def asks_for_a_fit(times, values, midnight):
    model = new_models(1)
    replay(model, Rule(), History(np.zeros(0, SLOT), times, values), until=midnight - 1)
    return model["fit_through"][0] != FAR_PAST and model["fit_through"][0] // MINUTE % 5 != 4


def test_a_changed_rule_relearns_from_the_summaries_and_leaves_old_incidents(service, erase):
    times, values = spiky(12)
    stored(service, "load", times, values)
    service.configure(keep(4))
    erase()
    early, _ = service.incidents("load")
    service.configure(keep(4) + 'direction = "down"')
    service.score()
    assert service.incidents("load") == [early]
    wanted = backtest(times, values, Rule(direction="down"))[times >= cut_at(service)]
    np.testing.assert_allclose(service.points("load").score.astype(float), wanted["score"], atol=0.001)


@pytest.mark.heavy
def test_a_sample_from_before_the_cut_is_rejected(service, erase):
    times, values = spiky(8)
    stored(service, "load", times, values)
    service.configure(keep(3))
    erase()
    service.insert("load", times[5] + 1, 7)
    service.score()
    assert service.sql("SELECT value, reason FROM offbeat.rejected") == [(7, "time is before what retention has kept")]
    assert_scores_as_if_uncut(service, times, values)


@pytest.mark.heavy
def test_a_series_that_has_ended_keeps_only_its_model_and_incidents(service, erase):
    times, values = daily(4, end=END - 400 * DAY, step=30 * MINUTE)
    values[170] += 150
    stored(service, "load", times, values)
    service.sql("UPDATE offbeat.series SET created_at = created_at - interval '400 days'")
    service.worker.tidy_all()
    service.configure(keep(30))
    erase()
    assert len(service.points("load")) == 0
    assert service.sql("SELECT FROM offbeat.day_summaries") == []
    service.insert("load", END, 100)
    service.score()
    assert_scores_as_if_uncut(service, np.append(times, END), np.append(values, 100))
    assert service.points("load").cma[0] == pytest.approx(np.append(values, 100).mean())


@pytest.mark.heavy
def test_buckets_outlive_their_events_though_a_late_one_comes(service, erase):
    rules = '[[rule]]\nmatch = "load"\naggregate = "count"\nstep = "6h"\nretention = "3d"\n'
    service.configure(rules + '[[rule]]\nmatch = "load:count_6h"\nretention = false')
    times = np.arange(TODAY - 8 * DAY, TODAY - DAY, HOUR)
    stored(service, "load", times, np.ones(len(times)))
    counts = service.points("load:count_6h").value[:28].tolist()
    erase()
    assert service.points("load").time[0] == cut_at(service)
    service.insert("load", times[0] + 1, 1)
    service.score()
    assert service.points("load:count_6h").value[:28].tolist() == counts == [6] * 28


@pytest.mark.parametrize("written", ['"3m"', "90", "true"])
def test_a_retention_that_may_be_a_slip_is_refused(tmp_path, written):
    (tmp_path / "offbeat.toml").write_text(f"[[rule]]\nretention = {written}")
    with pytest.raises(OffbeatError, match="retention"):
        load_settings({"config": tmp_path / "offbeat.toml"})
