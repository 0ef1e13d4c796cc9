import pytest

from offbeat.errors import OffbeatError
from offbeat.settings.sources import read_sources

TABLE = {"metric": "orders", "url": "postgresql://me:hunter2@db/shop", "table": "orders", "time": "at", "step": "1h"}
PROMQL = {"metric": "errors", "url": "http://me:hunter2@prometheus", "promql": "up"}
RATIO = TABLE | {"numerator": "count(paid_at)", "denominator": "count(*)"}


def read(*tables):
    return read_sources([{key: item for key, item in table.items() if item is not None} for table in tables])


@pytest.mark.parametrize(
    ("tables", "message"),
    [
        ([TABLE | {"lookbak": "1h"}], "source 1: unknown key 'lookbak'; the nearest known one is 'lookback'"),
        ([TABLE | {"query": "SELECT 1"}], "exactly one of table, query and promql"),
        ([TABLE | {"time": None}], "time is missing"),
        ([TABLE | {"step": "hourly"}], "step = 'hourly': expected a duration"),
        ([TABLE | {"step": None, "value": "count(*)"}], "needs a step"),
        ([TABLE | {"step": None, "value": "amount", "gaps": "zero"}], "gaps needs step"),
        ([TABLE | {"value": "amount"}], "as in sum(amount)"),
        ([TABLE | {"value": []}], "expected text"),
        ([TABLE | {"value": {"a": "avg(x)", "b": "count(*)"}, "gaps": "hold"}], "need a source apart"),
        ([TABLE | {"by": "shop", "labels": {"shop": "a"}}], "shop is in both by and labels"),
        ([TABLE | {"late_after": "1h"}], "late_after needs ready"),
        ([TABLE | {"column_timezone": "Mars"}], "expected a time zone"),
        ([RATIO | {"denominator": None}], "both numerator and denominator"),
        ([RATIO | {"gaps": "zero"}], "a ratio without volume is missing"),
        ([PROMQL | {"by": "job"}], "by does not go with promql"),
        ([PROMQL | {"headers": {"Authorization": "hunter2\nX: y"}}], "headers: expected plain names"),
        ([PROMQL | {"url": "http://me:1/hunter2@prometheus"}], "write / in a password as %2F"),
        ([TABLE | {"by": "country"}, TABLE | {"name": "other"}], "sources 1 and 2 would both write orders;"),
        ([PROMQL, PROMQL], "are both called errors"),
    ],
)
def test_a_fault_is_named_and_no_secret_with_it(tables, message):
    with pytest.raises(OffbeatError) as raised:
        read(*tables)
    assert message in str(raised.value)
    assert "hunter2" not in str(raised.value)


def test_labels_let_two_sources_share_a_metric():
    sources = read(TABLE | {"labels": {"region": "eu"}}, TABLE | {"labels": {"region": "us"}})
    assert [source.name for source in sources] == ['orders{region="eu"}', 'orders{region="us"}']
