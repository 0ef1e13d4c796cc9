"""Each check of the harness passes on a sound run, and fails on the damage that it is there to find."""

import copy
import logging
import sys
from datetime import timedelta

import pandas as pd
import pytest

from offbeat.cli.logs import PlainFormatter
from offbeat.units import MINUTE
from tests.chaos.checks import check_messages, check_samples, check_scores, check_service, read_stored
from tests.support.series import daily
from tests.support.waiting import StuckError, wait_for


@pytest.fixture
def run(service, receiver):
    """What was sent, what is stored, and the messages of one incident."""
    times, values = daily(0.5, step=MINUTE)
    values[-50] = 900
    service.configure("[[rule]]\nmax = 500")
    service.insert("load", times, values, {"host": "a"}, live=True)
    service.work()
    attempts = [(dict(headers), body) for headers, body in receiver.attempts]
    return [("a", *sample) for sample in zip(times, values, strict=True)], read_stored(service.url), attempts


def assert_finds(words, problems):
    assert any(words in problem for problem in problems), problems


def test_the_checks_of_samples_and_scores(run):
    sent, stored, _ = run
    points = stored.points

    def last_changed(name, by):
        return stored._replace(points=points.assign(**{name: [*points[name][:-1], points[name].iloc[-1] + by]}))

    assert check_samples(sent, stored) == check_scores(stored, stored) == []
    assert_finds("1 acknowledged samples are lost", check_samples(sent, stored._replace(points=points[1:])))
    assert_finds("stored twice", check_samples(sent, stored._replace(points=pd.concat([points, points[:1]]))))
    assert_finds("never sent", check_samples(sent, last_changed("value", 1e-12)))
    assert_finds("rejected", check_samples(sent, stored._replace(rejected=[("a", 0, "replaced")])))
    for name, by in [("score", 0.002), ("cma", 1), ("upper", 1), ("expected", float("nan")), ("anomaly", 1)]:
        assert_finds(f"1 points have another {name}", check_scores(last_changed(name, by), stored))
    assert_finds("missing", check_scores(stored._replace(incidents=[]), stored))
    assert_finds("too many", check_scores(stored._replace(incidents=stored.incidents * 2), stored))


def test_the_checks_of_messages(run):
    _, stored, (firing, resolved) = run

    def check(*attempts):
        return check_messages(attempts, stored.incidents)

    reworded, other_alert = copy.deepcopy(firing), ({"Idempotency-Key": "other"}, copy.deepcopy(firing[1]))
    reworded[1]["commonAnnotations"]["summary"] = other_alert[1]["alerts"][0]["fingerprint"] = "other"
    assert check(firing, resolved) == check(firing, firing, resolved, firing, resolved) == []
    assert_finds("never told", check())
    host, _, _, closed_at, kind = stored.incidents[0]
    for minutes, problems in [(60, 0), (61, 1)]:
        another = (host, *[closed_at + timedelta(minutes=minutes)] * 3, kind)
        assert len(check_messages([firing, resolved], [*stored.incidents, another])) == problems
    assert_finds("left firing", check(firing))
    assert_finds("left firing", check(firing, resolved, firing))
    assert_finds("out of order", check(resolved))
    assert_finds("out of order", check(resolved, firing, resolved))
    assert_finds("changed between tries", check(firing, reworded, resolved))
    assert_finds("under two ids", check(firing, ({"Idempotency-Key": "new"}, firing[1]), resolved))
    assert_finds("two alerts", check(firing, other_alert, resolved))


def test_the_checks_of_the_service():
    assert check_service([], "tick failed, and will be tried again\n") == []
    try:
        int("")
    except ValueError:
        logged = logging.makeLogRecord({"msg": "tick failed", "exc_info": sys.exc_info()})
    assert_finds("tick failed", check_service([], PlainFormatter().format(logged)))
    assert_finds("by itself", check_service(["offbeat up ended by itself"], ""))
    with pytest.raises(StuckError, match="scoring"):
        wait_for("scoring", lambda: False, 0.01)
