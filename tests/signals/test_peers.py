"""The member that leaves its group."""

import numpy as np
import pytest

from offbeat.detect.peers import compare_with_peers
from offbeat.units import MINUTE, SECOND
from offbeat.worker.policies import policy_of
from offbeat.worker.signals import peers
from offbeat.worker.signals.peers import check_peers
from tests.support.series import END


def test_a_new_host_that_differs_is_flagged_once_and_recovers(service):
    service.configure("[[rule]]\nmatch = 'cpu'\npeers = ['host']")
    rng, times = np.random.default_rng(0), END + MINUTE * np.arange(20)
    for host in range(5):
        service.insert("cpu", times[:15] + host * SECOND, rng.normal(40, 1, 15), {"host": str(host), "dc": "eu"})
    service.insert("cpu", times[12:15], [90, 91, 90], {"host": "new", "dc": "eu"})
    service.insert("cpu", times[12:15], [90, 91, 90], {"host": "alone", "dc": "us"})
    service.score()
    for _ in range(2):
        check_peers(service.worker)
    odd = "SELECT summary, ending FROM offbeat.incidents WHERE kind = 'odd one out'"
    [incident] = service.sql(odd)
    assert incident.summary.startswith('cpu{dc="eu", host="new"} read 90 at ')

    for host in [*range(5), "new"]:
        service.insert("cpu", times[15:], rng.normal(40, 1, 5), {"host": str(host), "dc": "eu"})
    service.score()
    check_peers(service.worker)
    assert [row.ending for row in service.sql(odd)] == ["recovered"]


def test_only_the_series_that_a_rule_names_are_visited_and_a_counter_as_its_rate(service, monkeypatch):
    service.configure("[[rule]]\nmatch = 'requests'\ncounter = true\npeers = ['host']")
    rng, times = np.random.default_rng(0), END + MINUTE * np.arange(15)
    for host, rate in enumerate([40, 40, 40, 40, 40, 90]):
        service.insert("requests", times, rng.normal(60 * rate, 60, 15).cumsum(), {"host": str(host)})
    service.insert("other", END, 1)
    service.score()
    visited = set()
    monkeypatch.setattr(
        peers, "policy_of", lambda rules, series: visited.add(series.metric) or policy_of(rules, series)
    )
    check_peers(service.worker)
    assert visited == {"requests", "requests:rate"}
    [incident] = service.sql("SELECT summary FROM offbeat.incidents WHERE kind = 'odd one out'")
    assert incident.summary.startswith('requests:rate{host="5"}')


@pytest.mark.parametrize("size", [3, 20])
def test_noise_and_a_change_that_all_share_flag_nobody(size):
    rng = np.random.default_rng(size)
    for jump_at in rng.integers(0, 20, 200):
        times = [MINUTE * np.arange(12) + rng.integers(MINUTE) for _ in range(size)]
        group = [(own, rng.normal(5, 2, 12) + 100 * (own > jump_at * MINUTE)) for own in times]
        standings = compare_with_peers(group)
        assert len(standings) == size
        assert max(standing.score for standing in standings.values()) <= 1
