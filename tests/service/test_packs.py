"""Recent points read the same whichever kind of pack holds them, and whoever their neighbours are."""

import numpy as np
import pytest

from offbeat.store.binary import decode_records
from offbeat.store.database import transaction
from offbeat.store.packs import append_points, read_samples_after
from offbeat.store.points import compact_days, read_points, replace_points
from offbeat.store.records import POINT, RESULT_COLUMNS, SAMPLE, in_order
from offbeat.units import DAY, FAR_FUTURE, FAR_PAST, MINUTE, to_micros

SERIES = [1, 2, 29, 30, 31, 59, 1000]
MIDNIGHT = 20_000 * DAY


@pytest.fixture
def points(service):
    """Each series crosses midnight at a pace of its own, in ticks that hold none, few or many of its samples."""
    random = np.random.default_rng(0)
    points = np.zeros(200 * len(SERIES), POINT)
    points["series_id"] = np.repeat(SERIES, 200)
    points["time"] = MIDNIGHT + (random.integers(1, 2 * MINUTE, (len(SERIES), 200)).cumsum(1) - 100 * MINUTE).ravel()
    for name in ("value", *RESULT_COLUMNS):
        points[name] = random.normal(size=len(points))
    points["score"][::7], points["reason"] = np.nan, random.integers(0, 9, len(points))
    ticks = (random.random((len(SERIES), 200)) < 0.15).cumsum(1).ravel()
    with transaction(service.engine) as tx:
        for tick in np.unique(ticks):
            append_points(tx, points[ticks == tick])
    return points


def assert_stored(service, points):
    with transaction(service.engine) as tx:
        stored = np.concatenate([read_points(tx, series_id, FAR_PAST, FAR_FUTURE) for series_id in SERIES])
    assert stored.tobytes() == points.tobytes()


def count(service, table):
    return service.sql(f"SELECT count(*) FROM offbeat.{table}")[0].count


def test_points_come_back_bit_for_bit_before_and_after_a_fold(service, points):
    assert count(service, "shared_packs") > 0 < count(service, "series_packs")
    assert_stored(service, points)
    service.compact()
    assert count(service, "shared_packs") == 0
    assert_stored(service, points)


def test_a_span_is_the_series_own_though_neighbours_run_ahead(service, points):
    for series_id in SERIES:
        times = points["time"][points["series_id"] == series_id]
        [span] = service.sql("SELECT * FROM offbeat.recent_span(%s)", series_id)
        assert list(map(to_micros, span)) == [times[0], times[-1]]
    assert service.sql("SELECT * FROM offbeat.recent_span(3)") == [(None, None)]


def test_rewriting_part_of_a_series_leaves_its_rest_and_its_neighbours(service, points):
    is_replaced = (points["series_id"] == 29) & (points["time"] >= MIDNIGHT + 9 * MINUTE)
    is_replaced &= points["time"] < MIDNIGHT + 40 * MINUTE
    new = points[is_replaced][::2].copy()
    new["value"] = 7
    with transaction(service.engine) as tx:
        replace_points(tx, 29, MIDNIGHT + 9 * MINUTE, MIDNIGHT + 40 * MINUTE, new, MIDNIGHT)
    assert_stored(service, in_order(np.concatenate([points[~is_replaced], new])))


def test_samples_after_a_moment_come_from_chunks_and_both_kinds_of_pack(service, points):
    wanted, after = np.array([2, 30, 1000]), MIDNIGHT + np.array([-50, 20, -80]) * MINUTE
    with transaction(service.engine) as tx:
        compact_days(tx, [1000], [MIDNIGHT - DAY])
        samples = read_samples_after(tx, wanted, after, 1000)
    assert count(service, "chunks") == 1
    later = [points[(points["series_id"] == i) & (points["time"] > t)] for i, t in zip(wanted, after, strict=True)]
    assert samples.tolist() == np.concatenate(later)[["series_id", "time", "value"]].tolist()


@pytest.mark.parametrize("most", [1, 12, 150, 500])
def test_the_latest_samples_are_found_wherever_they_lie(service, points, most):
    wanted = np.concatenate([points[points["series_id"] == series_id][-most:] for series_id in SERIES])
    for _ in ("in packs", "folded and compacted"):
        with transaction(service.engine) as tx:
            latest = decode_records(tx.row("read_latest_samples", ids=SERIES, most=most).records, SAMPLE, ["time"])
            compact_days(tx, SERIES, [MIDNIGHT - DAY] * len(SERIES))
        assert in_order(latest).tolist() == wanted[["series_id", "time", "value"]].tolist()


def test_the_most_unusual_series_are_found_in_both_kinds_of_pack(service, points):
    late = points[points["time"] > MIDNIGHT]
    highest = {i: np.nanmax(late["score"][late["series_id"] == i]) for i in SERIES}
    query = "SELECT * FROM offbeat.most_unusual(offbeat.moment(%s))"
    assert dict(service.sql(query, MIDNIGHT)) == highest
    service.compact()
    assert dict(service.sql(query, MIDNIGHT)) == highest
