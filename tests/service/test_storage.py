"""Rows, chunks and rollups, as SQL shows them."""

import numpy as np
import pandas as pd

from offbeat.detect.records import Reason
from offbeat.store.database import transaction
from offbeat.store.packs import append_points
from offbeat.store.records import POINT
from offbeat.units import DAY, HOUR, MINUTE, to_datetime, to_micros
from offbeat.worker import housekeeping
from tests.support.series import backtest, daily


def test_compaction_changes_no_sample_and_rounds_results_only(service):
    service.configure("[[rule]]\nwatch = false")
    times, values = daily(4)
    service.insert("load", times, values)
    service.score()
    before = service.points("load")
    service.compact()
    assert service.sql("SELECT count(*) AS days FROM offbeat.chunks JOIN offbeat.day_summaries USING (day)") == [(4,)]
    pd.testing.assert_frame_equal(service.points("load"), before)


def test_decades_of_history_go_straight_to_chunks(service):
    times = np.arange(-100, 100) * 60 * DAY
    values = np.random.default_rng(0).normal(size=len(times))
    service.load_history("old", times, values)
    service.score()
    service.assert_equals_backtest("old", times, values)
    assert service.sql("SELECT count(*) AS packed FROM offbeat.recent_points(1, '-infinity', 'infinity')") == [(1,)]


def test_a_huge_spike_survives_in_its_chunk(service):
    times, values = daily(6)
    values[600] = 1e12
    service.load_history("load", times, values)
    service.score()
    service.assert_equals_backtest("load", times, values)
    points = service.points("load")
    assert ((points.score > 1) == points.anomaly).all()
    assert points.reason[600] == "spike"


def test_points_includes_both_ends(service):
    times, values = daily(3)
    service.load_history("load", times, values)
    service.score()
    rows = service.sql("SELECT time FROM offbeat.points(1, %s, %s)", to_datetime(times[10]), to_datetime(times[-2]))
    assert [to_micros(row.time) for row in rows] == times[10:-1].tolist()


def test_hourly_rollups_keep_the_extremes(service):
    times, values = daily(3, step=7 * MINUTE)
    service.load_history("load", times, values)
    service.score()
    rolled = pd.DataFrame(service.sql("SELECT * FROM offbeat.hourly(1, '-infinity', 'infinity')"))
    hours = pd.DataFrame({"value": values, "score": backtest(times, values)["score"]}).groupby(times // HOUR * HOUR)
    assert [to_micros(time) for time in rolled.time] == list(hours.groups)
    np.testing.assert_array_equal(rolled.min_value, hours.value.min())
    np.testing.assert_array_equal(rolled.max_value, hours.value.max())
    np.testing.assert_allclose(rolled.max_score.astype(float), hours.score.max())


def test_sql_knows_every_reason_by_name(service):
    for reason in Reason:
        with transaction(service.engine) as tx:
            append_points(tx, np.array([(reason, *[0] * 10, reason)], POINT))
        [point] = service.sql("SELECT reason FROM offbeat.points(%s, '-infinity', 'infinity')", +reason)
        assert point.reason == (reason.words if reason else None)


def test_the_profile_is_readable(service):
    service.load_history("load", *daily(10))
    service.score()
    [profile] = service.sql("SELECT * FROM offbeat.profiles")
    assert profile.period_seconds == 86_400
    assert 0 <= profile.adf_p <= 1
    assert 0 <= profile.kpss_p <= 1
    assert profile.description["support_vectors"] > 0


def test_a_drained_backlog_gives_its_space_back(service):
    service.sql("INSERT INTO offbeat.inbox (metric, value) SELECT 'm', 1 FROM generate_series(1, 30000)")
    service.score()
    service.worker.vacuum()
    size = "SELECT sum(pg_relation_size(relid)) AS bytes FROM pg_partition_tree('offbeat.inbox')"
    assert service.sql(size) == [(0,)]


def test_rejected_keeps_its_newest_rows(service, monkeypatch):
    monkeypatch.setattr(housekeeping, "MOST_REJECTED", 2)
    for value in range(6):
        service.sql("INSERT INTO offbeat.rejected (value, reason) VALUES (%s, '')", value)
    service.sql("ANALYZE offbeat.rejected")
    service.worker.vacuum()
    assert service.sql("SELECT value FROM offbeat.rejected ORDER BY 1") == [(3,), (4,), (5,)]
