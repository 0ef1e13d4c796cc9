"""--step and --aggregate turn transactions into series."""

import numpy as np
import pandas as pd
import pytest

from offbeat.ingest.files import delimited, records
from offbeat.units import HOUR

ORDERS = """order_id,created_at,country,amount
1,2024-01-01 09:00,DE,10
2,2024-01-01 09:00,DE,10
3,2024-01-01 08:00,FR,4
4,2024-01-03 10:00,DE,5
"""


@pytest.mark.parametrize(
    ("aggregate", "values"),
    [("sum", [24, 0, 5]), ("count", [3, 0, 1]), ("mean", [8, 5]), ("min", [4, 5]), ("max", [10, 5]), ("last", [10, 5])],
)
def test_rows_that_share_a_time_all_count_and_only_totals_fill_gaps(read, aggregate, values):
    [series] = read(ORDERS, step="1d", aggregate=aggregate)
    assert series.values.tolist() == values


def test_a_group_without_late_orders_ends_in_zeros(read):
    series = read(ORDERS, step="1d", aggregate="sum", by=("Country",))
    assert {one.labels["country"]: one.values.tolist() for one in series} == {"DE": [20, 0, 5], "FR": [4, 0, 0]}


def test_days_follow_the_zone_through_a_change_of_clocks(read):
    hours = pd.date_range("2024-03-30", "2024-04-01 23:00", freq="h", tz="Europe/Berlin")
    text = "time\n" + "\n".join(hour.isoformat() for hour in hours)
    [series] = read(text, step="1d", aggregate="count", timezone="Europe/Berlin")
    assert series.values.tolist() == [24, 23, 24]
    assert np.diff(series.times).tolist() == [24 * HOUR, 23 * HOUR]


@pytest.mark.parametrize(("step", "frequency"), [("6h", "6h"), ("1w", "W-MON"), ("1mo", "MS")])
def test_unsorted_rows_over_many_chunks_match_pandas(read, monkeypatch, step, frequency):
    monkeypatch.setattr(delimited, "BLOCK_CHARACTERS", 600)
    monkeypatch.setattr(records, "BATCH_ROWS", 50)
    random = np.random.default_rng(0)
    events = pd.Series(random.integers(1, 99, 600), random.integers(1_700_000_000, 1_720_000_000, 600), name="value")
    [series] = read(events.to_csv(index_label="time"), step=step, aggregate="sum")
    dated = events.set_axis(pd.to_datetime(events.index, unit="s"))
    expected = dated.resample(frequency, closed="left", label="left").sum()
    assert series.values.tolist() == expected.tolist()
    assert series.times.tolist() == expected.index.as_unit("us").asi8.tolist()
