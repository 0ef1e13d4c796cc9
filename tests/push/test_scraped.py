"""A Prometheus that sends all that it has, to an offbeat with no rules."""

import math

import numpy as np
import pytest

from offbeat.settings import load_settings
from offbeat.units import SECOND
from tests.push.wire import NOON_MS, reasons, series, write
from tests.support.series import END

TARGET = {"job": "node", "instance": "a:9100"}
TIMES = END + 15 * SECOND * np.arange(-400, 0)


def test_a_quantile_with_nothing_to_report_ends_quietly(client, service, stored):
    readings = (NOON_MS, 0.2), (NOON_MS + 1, math.nan)
    write(client, series("wait", *readings, quantile="0.9"), series("idle", readings[1], quantile="0.9"))
    assert stored() == {"wait quantile=0.9": [(readings[0][0] * 1000, 0.2)]}
    assert reasons(service) == []
    assert [row.has_ended for row in service.sql("SELECT ended_at IS NOT NULL AS has_ended FROM offbeat.series")] == [
        True
    ]


@pytest.mark.parametrize(
    ("metric", "labels", "rule", "is_watched"),
    [
        ("wait_seconds_bucket", TARGET, "", False),
        ("go_memstats_alloc_bytes", TARGET, "", False),
        ("go_memstats_alloc_bytes", TARGET, "retention = '9d'", False),
        ("go_memstats_alloc_bytes", TARGET, "watch = true", True),
        ("go_memstats_alloc_bytes", TARGET, "match = 'go_memstats_alloc_bytes'\nmax = 1e9", True),
        ("go_memstats_alloc_bytes", TARGET, "match = '{__name__=~\"go_.*\"}'\nmax = 1e9", True),
        ("go_memstats_alloc_bytes", TARGET, "match = 'go_memstats_alloc_bytes'\nseverity = 'critical'", True),
        ("go_memstats_alloc_bytes", TARGET, "match = 'go_memstats_alloc_bytes'\nretention = '9d'", False),
        ("go_goroutines", TARGET, "", True),
        ("accounts_created", {"country": "DE"}, "", True),
    ],
)
def test_bookkeeping_is_kept_unwatched_unless_a_rule_asks_for_it(settings_of, metric, labels, rule, is_watched):
    assert settings_of(f"[[rule]]\n{rule}").rule_for(metric, labels).watch == is_watched


@pytest.fixture
def settings_of(tmp_path):
    def read(toml):
        (tmp_path / "offbeat.toml").write_text(toml)
        return load_settings({"config": tmp_path / "offbeat.toml"})

    return read


def test_a_late_scrape_and_a_clock_raise_nothing_but_a_real_change_does(service):
    late = TIMES.copy()
    late[-30] += 40_000
    counts = 75.0 * np.arange(len(TIMES))
    service.insert("node_netstat_Tcp_InSegs", late, counts, TARGET)
    service.insert("node_vmstat_pgfault", TIMES, np.minimum(counts, counts[-5]), TARGET)
    service.insert("last_reload_timestamp_seconds", TIMES, 1.7e9 + 5000 * (TIMES[-5] < TIMES), TARGET)
    service.score()
    assert service.points("node_netstat_Tcp_InSegs:rate").value.nunique() == 3
    assert [row.summary.partition("{")[0] for row in service.sql("SELECT summary FROM offbeat.incidents")] == [
        "node_vmstat_pgfault:rate"
    ]


def test_a_target_that_is_down_is_told_of_from_the_first_scrape(service, receiver):
    service.insert("up", TIMES[-1], 0, TARGET, live=True)
    service.work()
    assert receiver.statuses == ["firing"]
