"""Catch-up, shared between a worker and processes that hold no lease."""

from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import pytest

from offbeat.store import stored
from offbeat.store.database import transaction
from offbeat.units import FAR_PAST
from offbeat.worker import turns
from offbeat.worker.turns import help_catch_up, take_next_turn
from tests.support.command import offbeat
from tests.support.series import daily

DUE = "SELECT series_id FROM offbeat.catch_ups WHERE NOT done"


def fall_behind(service, count):
    series = {f"load{seed}": daily(3, seed=seed) for seed in range(count)}
    for metric, samples in series.items():
        service.load_history(metric, *samples)
    service.worker.tick()
    return series


def test_helpers_side_by_side_give_the_results_of_a_backtest(service):
    series = fall_behind(service, 6)

    def help_out(settings):
        while help_catch_up(settings):
            pass

    with ThreadPoolExecutor(3) as threads:
        list(threads.map(help_out, [service.settings] * 3))
    assert service.sql(DUE) == []
    for metric, samples in series.items():
        service.assert_equals_backtest(metric, *samples)


def test_a_stuck_helper_holds_up_only_its_series_and_loses_nothing_when_it_vanishes(service):
    series = fall_behind(service, 2)
    with transaction(service.engine) as stuck:
        claimed = stuck.row("claim_catch_up", shards=list(service.worker.leases)).series_id
        with transaction(service.engine) as tx:
            tx.run("ask_for_replay", ids=[claimed], since=FAR_PAST)
        service.worker.tick()
        service.worker.catch_up()
        assert service.sql(DUE) == [(claimed,)]
        assert service.sql("SELECT series_id FROM offbeat.replay_requests") == [(claimed,)]
    service.score()
    for metric, samples in series.items():
        service.assert_equals_backtest(metric, *samples)


def test_a_helper_with_other_rules_takes_no_turn(service):
    fall_behind(service, 1)
    former = service.settings
    assert not take_next_turn(service.engine, replace(former, timezone="Asia/Tokyo"))
    service.configure('[[rule]]\nsensitivity = "low"')
    assert not take_next_turn(service.engine, former)
    assert take_next_turn(service.engine, service.settings)


def test_relearning_mends_results_and_keeps_incidents(service, fleet, monkeypatch):
    monkeypatch.setattr(stored, "SERIES_A_PAGE", 2)
    incidents = service.sql("SELECT * FROM offbeat.incidents ORDER BY id")
    service.sql("UPDATE offbeat.chunks SET ema_base = ema_base + 50, ema_exact = NULL")
    assert offbeat("relearn", '{__name__!="load3"}', "--jobs", 1)[:2] == (0, "Relearned 3 series.\n")
    for metric in list(fleet)[:3]:
        service.assert_equals_backtest(metric, *fleet[metric])
    with pytest.raises(AssertionError, match="ema"):
        service.assert_equals_backtest("load3", *fleet["load3"])
    assert service.sql("SELECT * FROM offbeat.incidents ORDER BY id") == incidents
    assert service.sql("SELECT * FROM offbeat.outbox") == []


@pytest.mark.heavy
def test_a_series_that_cannot_relearn_is_named_and_fails_alone(service, fleet, monkeypatch):
    working = turns.take_turn
    with monkeypatch.context() as patch:
        patch.setattr(turns, "take_turn", lambda *given: working(*given) if given[-1] != 1 else 1 / 0)
        status, out, errors = offbeat("relearn", '{__name__=~"load[01]"}', "--jobs", 1)
    assert (status, out) == (1, "Relearned 1 series. 1 failed; the worker will try again.\n")
    assert 'offbeat: load0{team="shop"}: ZeroDivisionError' in errors
    assert offbeat("relearn", "load0", "--jobs", 1).status == 0


@pytest.mark.heavy
def test_relearning_refuses_other_rules_and_a_selector_that_matches_nothing(service, fleet):
    assert offbeat("relearn", "lode") == (1, "", "offbeat: no stored series matches lode\n")
    service.config.write_text('[[rule]]\nsensitivity = "low"')
    assert "rules differ" in offbeat("relearn", "load0").errors
