"""The whole service behind PgBouncer in transaction mode, as a plain database owner."""

import httpx
import psycopg
import pytest

from offbeat.units import MINUTE, SECOND
from tests.support.clock import NOW
from tests.support.programs import pgbouncer
from tests.support.series import daily
from tests.support.service import Service, run_offbeat, running
from tests.support.waiting import wait_for

LEFT_ON_THE_SESSION = """
SELECT name FROM pg_settings  -- PgBouncer sets the first two for each client, and the third ends with its transaction.
WHERE source = 'session' AND name NOT IN ('application_name', 'client_encoding', 'transaction_isolation')
UNION ALL SELECT name FROM pg_prepared_statements
UNION ALL SELECT locktype FROM pg_locks WHERE locktype = 'advisory'
"""


@pytest.mark.heavy
def test_it_migrates_takes_samples_scores_and_alerts(empty_database_url, receiver, tmp_path, capfd):
    times, values = daily(2, end=NOW + 5 * MINUTE, step=MINUTE)
    values[-1] = 900
    # One connection for all, so that a thread which needed two at once would hang, and leftovers would show.
    with pgbouncer(empty_database_url, pool_size=1) as url:
        assert run_offbeat("migrate", "--database-url", url).stdout == "The schema is migrated.\n"
        with Service(empty_database_url, receiver.url, tmp_path) as service:
            variables = service.variables | {"OFFBEAT_DATABASE_URL": url}
            service.insert("load", times[:-60], values[:-60], live=True)
            with running("up", **variables) as (process, address):
                for time, value in zip(times[-60:].tolist(), values[-60:].tolist(), strict=True):
                    sample = {"metric": "load", "time": time // SECOND, "value": value}
                    httpx.post(f"{address}/api/v1/samples", json=sample, timeout=120).raise_for_status()
                wait_for("the alert", lambda: "load rose to 900" in str(receiver.accepted))
                for page in ("/", "/metrics", "/series/1", "/api/v1/incidents"):
                    assert httpx.get(address + page, timeout=120, follow_redirects=True).status_code == 200
                assert run_offbeat("resolve", "load", **variables).returncode == 0
                wait_for("its end", lambda: receiver.statuses[-1] == "resolved")
                process.terminate()
                assert process.wait(120) == 0
            assert run_offbeat("worker", "--once", **variables).returncode == 0
            service.assert_equals_backtest("load", times, values)
        with psycopg.connect(url) as connection:
            assert connection.execute(LEFT_ON_THE_SESSION).fetchall() == []
    assert "ERROR" not in capfd.readouterr().err
