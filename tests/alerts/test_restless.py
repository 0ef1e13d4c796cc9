"""A sender of many series, of which one or another has an incident every minute."""

import pytest

from offbeat.units import DAY, MINUTE
from tests.alerts.desk import titles
from tests.support.series import END, daily

NODE = {"job": "node"}


@pytest.fixture
def restless(desk, receiver):
    """Twelve series have had a short incident each."""
    for name in ("calm", *(f"m{number}" for number in range(12))):
        desk.series(name, NODE)

    def after(age, told):
        desk.now += age
        for number in range(12):
            desk.close(desk.open(f"m{number}", NODE))
            desk.after(MINUTE)
        assert [title.split()[0] for title in titles(receiver)[::2]] == [f"m{number}" for number in range(told)]
        receiver.accepted.clear()
        return desk

    return after


def test_on_its_first_day_only_limits_critical_series_and_other_senders_are_told(restless, receiver, command):
    desk = restless(0, told=9)
    desk.route(receiver.url, "budget = false", "match = 'm2'\nseverity = 'critical'\n[[rule]]\nmatch = 'up'\nmin = 1")
    desk.open("calm", NODE)
    desk.after()
    assert titles(receiver) == []
    assert "open (restless)" in command("incidents")[1]
    desk.open("up", NODE)
    desk.open("m2", NODE)
    desk.open("orders")
    desk.after()
    assert sorted(title.split()[0] for title in titles(receiver)) == ["m2", "orders", "up"]


def test_later_a_series_that_had_been_calm_is_told_at_once(restless, receiver):
    desk = restless(2 * DAY, told=12)
    desk.open("m11", NODE)
    desk.open("calm", NODE)
    desk.after()
    assert titles(receiver) == ["calm node rose to 9"]


def test_any_other_is_told_once_it_has_lasted(restless, receiver):
    desk = restless(2 * DAY, told=12)
    incident = desk.open("m11", NODE)
    for told in ([], [], [], ["m11"]):
        desk.go_on(incident)
        desk.after(5 * MINUTE)
        assert [title.split()[0] for title in titles(receiver)] == told


def test_imported_history_spares_a_series_the_first_day(restless, receiver, service):
    desk = restless(0, told=9)
    service.load_history("calm", *daily(4, end=END - 10 * DAY), NODE)
    service.score()
    desk.open("calm", NODE)
    desk.after()
    assert titles(receiver) == ["calm node rose to 9"]


def test_muting_the_noisy_series_frees_the_rest(desk, receiver):
    desk.route(receiver.url, "budget = false", """match = '{__name__=~"m.*"}'\nnotify = false""")
    for number in range(12):
        desk.close(desk.open(f"m{number}", NODE))
        desk.after(MINUTE)
    desk.open("calm", NODE)
    desk.after()
    assert titles(receiver) == ["calm node rose to 9"]
