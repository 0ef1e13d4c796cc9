"""Every query of every dashboard, run as a role that can only read."""

import math
import re
from collections import defaultdict
from datetime import timedelta
from importlib.resources import files

import numpy as np
import psycopg
import pytest
from psycopg.rows import dict_row

from offbeat.units import DAY, MINUTE, to_datetime
from tests.conftest import url_as
from tests.grafana.imitation import FOLDER, Query, queries
from tests.pages.scenes import HOSTILE, add_forecast, add_series, outage, scored, store
from tests.support.clock import NOW
from tests.support.series import TODAY

NUMBERS = {"int2", "int4", "int8", "float8", "numeric"}


@pytest.fixture
def grafana(superuser_url, service):
    database = service.connection.info.dbname
    with psycopg.connect(superuser_url, dbname=database, autocommit=True) as admin:
        admin.execute((files("offbeat.store") / "roles.sql").read_text())
        admin.execute(f"CREATE ROLE grafana_{database} LOGIN PASSWORD 'secret' IN ROLE offbeat_reader")
    url = url_as(superuser_url, f"grafana_{database}", database)
    with psycopg.connect(url, autocommit=True, row_factory=dict_row) as connection:
        yield connection


def run_all(grafana, days=7, **variables):
    """The rows of each panel, having checked that Grafana could draw them."""
    now, results, columns = to_datetime(NOW), defaultdict(list), defaultdict(set)
    for query in queries():
        cursor = grafana.execute(query.sql(now - timedelta(days), now + timedelta(hours=3), **variables))
        types, rows = {column.name: column.type_display for column in cursor.description}, cursor.fetchall()
        assert len(types) == len(cursor.description), query.name
        check_shape(query, types, rows)
        results[query.name] += rows
        columns[query.name] |= set(types)
    for query in queries():
        assert columns_named_by(query.owner) <= columns[query.name], query.name
    return results


def check_shape(query, types, rows):
    assert set(types.values()) <= NUMBERS | {"text", "timestamptz"}, query.name
    assert all(math.isfinite(cell) for row in rows for cell in row.values() if isinstance(cell, float)), query.name
    if query.target["format"] == "time_series":
        others = {name: kind for name, kind in types.items() if name != "time" and kind not in NUMBERS}
        assert types["time"] == "timestamptz", query.name
        assert not others or (others, len(types)) == ({"metric": "text"}, 3), query.name
        assert [row["time"] for row in rows] == sorted(row["time"] for row in rows), query.name
    elif query.owner.get("type") == "stat":
        assert (len(rows), [kind in NUMBERS for kind in types.values()]) == (1, [True]), query.name
    elif "iconColor" in query.owner:
        assert types == {"time": "timestamptz", "timeend": "timestamptz", "text": "text", "tags": "text"}
    if "__data.fields.id" in str(query.owner):
        assert types["id"] == "text", query.name  # A number would be linked to as it is displayed: 1.2 K.


def columns_named_by(panel):
    """A name that matches no column draws nothing, and raises no error."""
    overrides = panel.get("fieldConfig", {}).get("overrides", [])
    fills = {rule["value"] for each in overrides for rule in each["properties"] if rule["id"] == "custom.fillBelowTo"}
    return fills | {each["matcher"]["options"] for each in overrides}


def test_on_an_empty_database(grafana):
    results = run_all(grafana)
    assert results["offbeat-overview: Open incidents"] == [{"count": 0}]
    assert results["offbeat-series: Value and expected range"] == []


@pytest.fixture
def filled(service):
    outage(service, labels={"shop": HOSTILE})
    add_series(service, "quiet")
    service.insert("broken", TODAY - DAY, math.nan)
    service.work()
    service.sql("INSERT INTO offbeat.sources (name, error, created_at) VALUES ('shop', 'timed out', now())")
    add_forecast(service, 1)
    service.sql(
        """INSERT INTO offbeat.incident_records (series_id, kind, started_at, last_anomaly_at, ended_at, summary)
           VALUES (1, 'spike', now() - interval '9 days', now(), now() - interval '2 days', 'began before the range')"""
    )


def test_on_a_filled_database_every_panel_has_something_to_show(grafana, filled):
    results = run_all(grafana, s="1", find="\"&'")
    assert [name for name, rows in results.items() if not rows] == []
    assert results["offbeat-overview: Open incidents"] == [{"count": 1}]
    assert results["offbeat-overview: Most unusual now"][0]["score"] > 1
    assert [row["id"] for row in results["offbeat-series: Find a series"]] == ["1"]
    assert results["offbeat-series: Forecast"][-1]["forecast upper"] == 110
    assert results["offbeat-health: Channels"][0]["sent"] == 1
    assert "ADF test" in [row["topic"] for row in results["offbeat-series: This series"]]
    newest, *_, oldest = results["offbeat-series: Incidents (not a panel)"]
    assert ("&lt;script>" in newest["text"], oldest["text"]) == (True, "began before the range")

    zoomed_out = run_all(grafana, days=3650)["offbeat-series: Value and expected range"]  # With no series chosen.
    assert min(row["anomaly"] for row in zoomed_out if row["anomaly"]) == 10


def test_odd_variables_show_nothing_and_break_nothing(grafana, filled):
    for text in ("1'; SELECT 1/0; SELECT '", "9" * 30, "orders\\"):
        results = run_all(grafana, s=text, find=text)
        assert results["offbeat-series: Score"] == results["offbeat-series: Find a series"] == []


def test_the_role_reads_every_table_finds_no_secret_and_cannot_write(grafana, filled, receiver):
    tables = [row["tablename"] for row in grafana.execute("SELECT * FROM pg_tables WHERE schemaname = 'offbeat'")]
    everything = str([grafana.execute(f"SELECT t::text FROM offbeat.{table} t").fetchall() for table in tables])
    assert "orders" in everything
    assert receiver.url.rpartition("/")[2] not in everything
    for table in tables:
        with pytest.raises(psycopg.errors.InsufficientPrivilege):
            grafana.execute(f"DELETE FROM offbeat.{table}")


def test_the_manuals_query_for_a_band(grafana, filled):
    [sql] = re.findall(r"(?s)```sql\n(SELECT.*?)```", (FOLDER.parent / "docs/grafana.md").read_text())
    sql = re.sub(r"labels = '.*'", "labels ? 'shop'", sql)
    now, query = to_datetime(NOW), Query({"templating": {}}, {}, {"rawSql": sql})
    last = grafana.execute(query.sql(now - timedelta(1), now)).fetchall()[-1]
    assert list(last) == ["time", "lower", "upper"]
    assert last["lower"] < last["upper"]


def test_a_gap_is_a_row_of_nulls_which_no_panel_spans(grafana, service):
    times = TODAY - DAY + MINUTE * np.r_[0:30, 90:120]
    store(service.engine, 1, scored(add_series(service, "orders"), times, np.full(60, 100.0)))
    rows = run_all(grafana, s="1")["offbeat-series: Value and expected range"]
    assert [row["value"] for row in rows] == [100] * 30 + [None] + [100] * 30
    charts = [query.owner for query in queries() if query.owner.get("type") == "timeseries"]
    assert {chart["fieldConfig"]["defaults"]["custom"]["spanNulls"] for chart in charts} == {False}
