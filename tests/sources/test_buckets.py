"""What a table becomes: closed buckets, groups, gaps, and rows that come late."""

from datetime import UTC, datetime

import numpy as np
import psycopg
import pytest

from offbeat.units import DAY, HOUR, MINUTE, SECOND, to_datetime, to_micros
from tests.sources.shop import EARLIER, THIS_HOUR, at, hours


def test_a_bucket_is_not_stored_until_it_closes_and_its_delay_has_passed(shop, pulling):
    shop.add([at(0), at(1), at(2)], [600, 600, 100])
    pulling.configure(shop.source(delay="5m", every="1h"))
    assert pulling.poll(at(2, 10)) == [55 * MINUTE]
    assert pulling.samples() == {"orders": dict.fromkeys(hours(0, 1), 600)}

    shop.add(at(2, 59), 500)
    pulling.poll(at(3, 4))
    assert pulling.values() == [600, 600]
    pulling.poll(at(3, 5))
    assert pulling.values() == [600, 600, 600]


def test_groups_their_total_and_several_values(shop, pulling):
    shop.add([at(0), at(2)], 3, "DE", 10)
    shop.add(at(1), 1, "FR", 50)
    shop.add(at(2), 1, None, 20)
    shop.add(at(2), 1, "", 40)
    shop.add(at(2), 9, "test%: 'x'", 1)
    value = {"placed": "count(*)", "basket": "avg(amount) -- in euros"}
    where = "country IS NULL OR country NOT LIKE 'test%:%'"
    pulling.configure(shop.source(value=value, by=["country"], where=where, labels={"team": "shop"}))
    pulling.poll(at(3))
    assert {name: list(own.values()) for name, own in pulling.samples().items()} == {
        'orders_placed{country="DE", team="shop"}': [3, 0, 3],
        'orders_placed{country="FR", team="shop"}': [1, 0],
        'orders_placed{country="(none)", team="shop"}': [2],
        'orders_placed{team="shop"}': [3, 1, 5],
        'orders_basket{country="DE", team="shop"}': [10, 10],
        'orders_basket{country="FR", team="shop"}': [50],
        'orders_basket{country="(none)", team="shop"}': [30],
        'orders_basket{team="shop"}': [10, 50, 18],
    }


def test_a_row_that_commits_after_a_later_one_is_counted_exactly_once(shop, pulling):
    pulling.configure(shop.source(delay="0s"), shop.source(metric="amounts", step=None, value="amount"))
    with psycopg.connect(shop.url) as slow:
        slow.execute("INSERT INTO orders VALUES (%s, 'DE', 71)", [to_datetime(at(0, 58))])
        shop.add(at(0, 59), amount=72)
        pulling.poll(at(1, 0))
        assert (pulling.values(), pulling.values("amounts")) == ([1], [72])
    for seconds in (40, 80):
        pulling.poll(at(1, 0) + seconds * SECOND)
        assert (pulling.values(), pulling.values("amounts")) == ([2], [71, 72])


def test_late_rows_count_within_the_lookback_only(shop, pulling):
    shop.add(hours(0, 4), 200)
    pulling.configure(shop.source(lookback="2h"))
    pulling.poll(at(5))
    shop.add([at(1), at(3)], 400)
    pulling.poll(at(5, 10))
    assert pulling.values() == [200, 200, 200, 600, 200]


def test_a_changed_column_finds_amended_buckets_however_old_and_reads_no_others(shop, pulling):
    shop.add(hours(-100, 0), 2)
    pulling.configure(shop.source(changed="updated_at", where="amount > 0"))
    pulling.poll(at(1, 30))
    shop.add(at(-90), 4, updated_at=at(1, 35))
    cancel = "UPDATE orders SET amount = 0, updated_at = coalesce(%s, updated_at) WHERE created_at = %s"
    shop.sql(cancel, to_datetime(at(1, 29)), to_datetime(at(-50, 0)))  # Stamped before the last poll.
    shop.sql(cancel, None, to_datetime(at(-70, 0)))
    pulling.poll(at(1, 40))
    assert {time: n for time, n in pulling.samples()["orders"].items() if n != 2} == {at(-90, 0): 6, at(-50, 0): 0}


def test_a_bucket_that_loses_its_rows_loses_its_mean(shop, pulling):
    shop.add(hours(0, 2), amount=21)
    pulling.configure(shop.source(value="avg(amount)"))
    pulling.poll(at(3))
    shop.sql("DELETE FROM orders WHERE created_at = %s", to_datetime(at(1, 0)))
    pulling.poll(at(3, 10))
    assert pulling.samples() == {"orders": {at(0, 0): 21, at(2, 0): 21}}


def test_three_empty_hours_are_zeros_and_one_alert_for_orders_and_nothing_for_a_temperature(shop, pulling, receiver):
    history = np.arange(THIS_HOUR - 3 * HOUR - 42 * DAY, THIS_HOUR - 3 * HOUR, HOUR)
    counts = np.random.default_rng(1).integers(47, 54, len(history))
    counts[-200:-197] = 0  # An outage in the history, of which nobody is to hear.
    shop.add(history, counts, amount=21)
    pulling.configure(shop.source(delay="0s"), shop.source(metric="celsius", value="avg(amount)", delay="0s"))
    pulling.poll(THIS_HOUR - 3 * HOUR)
    assert pulling.service.incidents("orders")
    assert receiver.accepted == []

    pulling.poll(THIS_HOUR)
    assert pulling.values() == [*counts, 0, 0, 0]
    assert pulling.values("celsius") == [21] * (len(history) - 3)
    assert receiver.statuses == ["firing"]


def test_rare_events_finish_learning_and_a_burst_is_flagged(shop, pulling):
    history = np.arange(EARLIER - 42 * DAY, EARLIER, HOUR)
    shop.add(history, np.random.default_rng(2).poisson(3 / 24, len(history)))
    shop.add(at(0), 80)
    pulling.configure(shop.source())
    pulling.poll(at(1))
    last = pulling.service.points("orders").iloc[-1]
    assert (last.value, last.anomaly) == (80, True)


@pytest.mark.parametrize(
    ("value", "wanted"),
    [("avg(amount)", [15, 30, 30]), ("min(amount)", [10, 30, 30]), ("sum(amount)", [40, 40, 40])],
)
def test_a_reading_holds_until_the_next_one_or_its_limit(shop, pulling, value, wanted):
    shop.add(at(0, 0), amount=10)
    shop.add(at(0, 45), amount=30)
    pulling.configure(shop.source(value=value, gaps="hold", hold_for="2h", lookback="0s"))
    for hour in (1, 2, 5):
        pulling.poll(at(hour))
    assert pulling.values() == wanted


@pytest.mark.parametrize(("column", "zone"), [("timestamptz", None), ("timestamp", "Europe/Berlin")])
def test_days_follow_the_rules_zone_and_the_short_day_has_23_hours(shop, pulling, column, zone):
    midnight = to_micros(datetime(2026, 3, 27, 23, tzinfo=UTC))
    shop.add(np.arange(midnight, midnight + 71 * HOUR, HOUR))
    shop.sql(f"SET timezone = 'Europe/Berlin'; ALTER TABLE orders ALTER created_at TYPE {column}")
    sources = (
        shop.source(metric=metric, step=step, column_timezone=zone) for metric, step in (("d", "1d"), ("h", "1h"))
    )
    pulling.configure(*sources, before='[[rule]]\ntimezone = "Europe/Berlin"\n')
    pulling.poll(midnight + 71 * HOUR + MINUTE)
    assert pulling.samples()["d"] == {midnight: 24, midnight + 24 * HOUR: 23, midnight + 47 * HOUR: 24}
    assert pulling.values("h") == [1] * 71


def test_the_hour_that_a_local_column_repeats_is_missing_and_not_doubled_or_zero(shop, pulling):
    start = to_micros(datetime(2025, 10, 25, 20, tzinfo=UTC))
    shop.add(np.arange(start, start + 9 * HOUR, 10 * MINUTE))
    shop.sql("SET timezone = 'Europe/Berlin'; ALTER TABLE orders ALTER created_at TYPE timestamp")
    pulling.configure(shop.source(step="30m", column_timezone="Europe/Berlin"))
    pulling.poll(start + 9 * HOUR + MINUTE)
    assert pulling.values() == [3] * 13


@pytest.mark.parametrize(
    "time", ["extract(epoch FROM created_at)::int", "(extract(epoch FROM created_at) * 1000)::bigint"]
)
def test_a_query_with_unix_times(shop, pulling, time):
    shop.add([at(0, 0), at(1, 0) - SECOND, at(1, 0)])
    pulling.configure(shop.source(table=None, query=f"SELECT {time} AS at FROM orders;", time="at"))
    pulling.poll(at(2))
    assert pulling.samples() == {"orders": {at(0, 0): 2, at(1, 0): 1}}


def test_raw_rows_arrive_exactly_and_a_row_from_2041_moves_no_cursor(shop, pulling):
    shop.add(at(0) + 1, amount=0.1)
    shop.add(to_micros(datetime(2041, 1, 1, tzinfo=UTC)), amount=9)
    shop.add(at(0, 6), amount=float("nan"))
    shop.add(at(0, 7), amount=None)
    pulling.configure(shop.source(step=None, value="amount"))
    pulling.poll(at(0, 8))
    shop.add(at(0, 9), amount=0.2)
    shop.add(at(0, 9), amount=0.3)
    pulling.poll(at(0, 10))
    assert pulling.samples() == {"orders": {at(0) + 1: 0.1, at(0, 9): 0.3}}
    assert "share a time" in pulling.state().warning
    pulling.poll(at(4))  # It looks ahead again, and finds the same row.
    assert pulling.service.sql("SELECT metric, reason, time > '2040-01-01' FROM offbeat.rejected ORDER BY time") == [
        ("orders", "value is not finite", False),
        ("orders", "time is over 10 minutes in the future", True),
    ]


def test_daily_figures_written_the_next_day_are_read_with_years_of_history(shop, pulling):
    today = EARLIER // DAY * DAY
    shop.sql(
        "CREATE TABLE figures AS SELECT %s::date - n AS day, 5 AS sold FROM generate_series(2, 101) n",
        str(to_datetime(today).date()),
    )
    pulling.configure(shop.source(table="figures", time="day", step=None, value="sold"))
    pulling.poll(today)
    shop.sql("INSERT INTO figures SELECT max(day) + 1, 6 FROM figures")
    pulling.poll(today + MINUTE)
    assert pulling.values() == [5] * 100 + [6]
    assert max(pulling.samples()["orders"]) == today - DAY


def test_none_of_3_is_no_alert_none_of_0_is_missing_and_none_of_3000_alerts(shop, pulling, receiver):
    history = np.arange(THIS_HOUR - 3 * HOUR - 42 * DAY, THIS_HOUR - 3 * HOUR, HOUR)
    paid = np.random.default_rng(3).binomial(3000, 0.9, len(history))
    shop.sql("CREATE TABLE tries (at timestamptz, paid int, tried int)")
    rows = [*zip(history, paid.tolist(), [3000] * len(paid), strict=True)]
    rows += [(THIS_HOUR - hour * HOUR, 0, tried) for hour, tried in ((3, 3), (2, 0), (1, 3000))]
    shop.connection.cursor().executemany(
        "INSERT INTO tries VALUES (%s, %s, %s)", [(to_datetime(t), *r) for t, *r in rows]
    )
    ratio = {"numerator": "sum(paid)", "denominator": "sum(tried)"}
    pulling.configure(shop.source(table="tries", time="at", delay="0s", **ratio))
    for hour in (3, 2, 1):
        pulling.poll(THIS_HOUR - hour * HOUR)
    *usual, steadied = pulling.values()
    assert usual == (paid / 3000).tolist()
    assert steadied == pytest.approx(paid[-1] / 3000 * 1497 / 1500)
    assert receiver.accepted == []

    pulling.poll(THIS_HOUR)
    assert pulling.values()[-2:] == [steadied, 0]
    assert receiver.statuses == ["firing"]
    # No second reading differed from the first.
    assert pulling.service.sql("SELECT * FROM offbeat.rejected WHERE reason = 'replaced'") == []
