"""`offbeat.thinned`, which every chart reads."""

import numpy as np
import pytest

from offbeat.units import DAY, HOUR, MINUTE, SECOND, to_datetime, to_micros
from tests.pages.scenes import add_series, scored, store
from tests.support.series import END

COLUMNS = "time, value, expected, lower, upper, score, anomaly, cma, ema, trend, seasonal"


def stored(service, times, spikes):
    values = np.random.default_rng(0).normal(100, 1, len(times))
    values[list(spikes)] = list(spikes.values())
    points = scored(add_series(service, "orders"), times, values)
    points[["expected", "lower", "upper", "score"]][:20] = (np.nan,) * 4  # Still learning.
    return points


@pytest.mark.parametrize("jitter", [1, 900_000])
def test_rows_are_real_points_and_no_spike_or_anomaly_is_lost(service, jitter):
    times = END - 4 * DAY + MINUTE * np.arange(5760) + np.random.default_rng(1).integers(0, jitter, 5760)
    points = stored(service, times, {700: 150, 701: 50, 2000: 1e12, 5700: 30})
    points[["score", "reason"]][[1000, 3000, 5600]] = 1.5, 6  # Stuck, on an ordinary value.
    store(service.engine, 1, points)

    for first, last, stretches in [(0, 5759, 40), (650, 5650, 40), (1990, 2010, 600)]:
        span = to_datetime(times[first]), to_datetime(times[last])
        whole = service.sql(f"SELECT {COLUMNS} FROM offbeat.points(1, %s, %s)", *span)
        thin = service.sql(f"SELECT {COLUMNS} FROM offbeat.thinned(1, %s, %s, %s)", *span, stretches)
        assert thin == [row for row in whole if row in set(thin)]
        assert [row for row in thin if row.anomaly] == [row for row in whole if row.anomaly] != []
        assert thin == whole if stretches > len(whole) else len(thin) <= 7 * stretches


def test_a_long_series_is_read_from_its_rollups_and_keeps_its_spikes(service):
    times = END - 30 * DAY + 9 * SECOND * np.arange(288_000)
    store(service.engine, 1, stored(service, times, {70_000: 150, 140_000: 50}))
    thin = service.sql("SELECT * FROM offbeat.thinned(1, '-infinity', 'infinity', 1000)")

    [high, low] = [row for row in thin if row.anomaly]
    assert (high.value, high.score, low.value, low.lower, low.trend, low.seasonal) == (150, 5, 50, 90, 100, None)
    assert abs(to_micros(high.time) - times[70_000]) < HOUR
    assert len(thin) < 2000
    assert to_micros(thin[-1].time) == times[-1]


def test_events_and_series_with_nothing_in_range(service):
    series_id = add_series(service, "payments")
    assert service.sql("SELECT * FROM offbeat.thinned(1, '-infinity', 'infinity')") == []
    service.sql("INSERT INTO offbeat.events SELECT %s, '2026-01-01Z', unnest('{3, 1, 9}'::float8[])", series_id)
    assert sorted(service.sql("SELECT value FROM offbeat.thinned(1, '-infinity', 'infinity')")) == [(1,), (9,)]
    assert service.sql("SELECT * FROM offbeat.thinned(1, '2026-02-01', 'infinity')") == []


@pytest.mark.parametrize("stretches", [100, 600, 20_000])
def test_drawn_marks_outages_and_not_the_pauses_of_thinning_or_of_a_slower_step(service, stretches):
    minutes = np.r_[0:3000:30, 3000:4000, 4900:7000, 8000:9000]
    times = END - 7 * DAY + MINUTE * minutes + np.random.default_rng(1).integers(0, 20 * SECOND, len(minutes))
    store(service.engine, 1, stored(service, times, {}))
    rows = service.sql("SELECT * FROM offbeat.drawn(1, '-infinity', 'infinity', %s)", stretches)

    gaps = [(to_micros(row.time) - times[0]) // MINUTE for row in rows if row.value is None]
    assert [gap for gap in gaps if gap > 3000] == pytest.approx([4450, 7500], abs=60)
    assert len(gaps) <= 3  # The step changes once.
    thin = service.sql("SELECT * FROM offbeat.thinned(1, '-infinity', 'infinity', %s)", stretches)
    assert [row for row in rows if row.value is not None] == thin
