"""`offbeat source check`."""

import sqlite3
from contextlib import closing

import pytest

from offbeat.cli import source_command
from offbeat.units import DAY, to_datetime
from tests.sources.shop import at, toml
from tests.support.clock import NOW


@pytest.fixture
def check(offbeat, tmp_path, monkeypatch):
    monkeypatch.setattr(source_command, "machine_now", lambda: NOW)

    def run(*sources):
        (tmp_path / "offbeat.toml").write_text(toml(*sources))
        return offbeat("source", "check", "--config", tmp_path / "offbeat.toml")

    return run


def test_it_shows_sql_that_runs_and_the_first_rows(shop, check):
    shop.add(at(0), 42)
    code, out, _ = check(shop.source(by="country", where="country LIKE 'D%'"))
    _, sql, rows, *_ = out.split("\n\n")
    shop.sql(sql)
    assert 'FROM "orders"' in sql
    assert rows.splitlines()[1].split()[2:] == ['orders{country="DE"}', "42"]
    assert (code, "Warning" in out) == (0, False)


def test_it_warns_of_row_security_even_behind_a_view_and_of_missing_indexes(shop, check):
    shop.add([at(0), at(0) + 5000 * DAY])
    shop.sql(
        "ALTER TABLE orders ENABLE ROW LEVEL SECURITY, FORCE ROW LEVEL SECURITY;"
        "CREATE POLICY mine ON orders USING (country = 'DE'); CREATE VIEW shown AS TABLE orders"
    )
    code, out, _ = check(shop.source(table="shown", changed="updated_at"))
    assert code == 0
    assert [line for line in out.splitlines() if line.startswith("Warning")] == [
        "Warning: row-level security applies to this login, so rows may be left out without any error.",
        "Warning: no index serves updated_at, so each read goes through the whole table.",
        "Warning: rows dated in the future are left out until their time comes: 1 of them.",
    ]
    shop.sql("DROP INDEX orders_created_at_idx")
    assert "no index serves created_at" in check(shop.source())[1]


def test_a_bad_source_fails_the_check_and_the_others_are_still_shown(shop, check):
    shop.add(at(0) - 400 * DAY)
    code, out, errors = check(shop.source(metric="bad", time="made_at"), shop.source())
    assert (code, errors) == (1, 'offbeat: source bad: column "made_at" does not exist\n')
    assert "it gives no samples for the last 84 days" in out


def test_sqlite_is_read_with_times_in_any_iso_form_and_never_created(check, tmp_path):
    keys = {"metric": "orders", "url": f"sqlite:///{tmp_path}/shop.db", "table": "orders", "time": "at", "step": "1h"}
    assert "unable to open" in check(keys)[2]
    assert not (tmp_path / "shop.db").exists()
    with closing(sqlite3.connect(tmp_path / "shop.db")) as connection, connection:
        connection.execute("CREATE TABLE orders (at text)")
        for form in ("%Y-%m-%d %H:%M:%S", "%Y-%m-%dT%H:%M:%SZ", "%Y-%m-%dT%H:%M:%S.%f+00:00"):
            connection.execute("INSERT INTO orders VALUES (?)", [to_datetime(at(0, 0)).strftime(form)])
    assert f"{to_datetime(at(0, 0))}  orders  3\n" in check(keys)[1]
    assert "no such column" in check(keys | {"by": "contry"})[2]
