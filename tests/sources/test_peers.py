"""Sources against the real thing: PgBouncer, Prometheus and MariaDB, as Debian has them, and a running service."""

import os
import subprocess
from base64 import b64encode

import numpy as np
import psycopg
import pytest

from offbeat.units import DAY, HOUR, MINUTE, SECOND, to_datetime
from tests.sources.shop import THIS_HOUR, at, hours, toml
from tests.support.programs import pgbouncer, started
from tests.support.service import free_port, running
from tests.support.waiting import wait_for

pytestmark = pytest.mark.heavy

BCRYPT_OF_OPEN_SESAME = "$2b$04$ueguvVgmrI95NDUJHJnvrugV3GxHUM6P4YzNk1lRRf9Eca.5FFpfq"


@pytest.fixture
def pooler(shop):
    """With one server connection for all clients, so that whatever a source left behind would show."""
    with pgbouncer(shop.url, pool_size=1) as url:
        yield url


def test_through_a_transaction_pooler_nothing_is_left_on_the_session(shop, pulling, pooler):
    shop.add(hours(0, 5), 7)
    pulling.configure(shop.source(url=pooler, ready="SELECT true", changed="updated_at"))
    for hour in range(1, 7):
        pulling.poll(at(hour))
    assert (pulling.values(), pulling.state().error) == ([7] * 6, None)
    with psycopg.connect(pooler) as other:
        session = "current_setting('transaction_read_only'), current_setting('statement_timeout')"
        assert other.execute(f"SELECT {session}, count(*) FROM pg_prepared_statements").fetchone() == ("off", "0", 0)


def test_a_pooler_that_never_passes_the_query_on_is_a_time_out(shop, pulling, pooler):
    shop.add(at(0))
    pulling.configure(shop.source(url=pooler, timeout="2s"))
    with psycopg.connect(pooler) as hog:
        hog.execute("SELECT 1")
        pulling.poll(at(1))
    assert pulling.state().error == "the query timed out after 2 s"
    pulling.poll(at(1, 6))
    assert pulling.values() == [1]


@pytest.fixture
def prometheus(tmp_path):
    """Behind TLS and a password, with nine days of a gauge that counts the minutes."""
    seconds = range((at(0, 0) - 9 * DAY) // SECOND, at(2) // SECOND, 60)
    lines = [f'minutes{{job="{job}"}} {second // 60} {second}\n' for job in "ab" for second in seconds]
    (tmp_path / "history.om").write_text("".join([*lines, "# EOF\n"]))
    (tmp_path / "prometheus.yml").write_text("{}")
    (tmp_path / "web.yml").write_text(
        "tls_server_config: {cert_file: ca.pem, key_file: key.pem}\n"
        f"basic_auth_users: {{me: '{BCRYPT_OF_OPEN_SESAME}'}}\n"
    )
    for command in (
        "promtool tsdb create-blocks-from openmetrics --max-block-duration=1000h history.om data",
        "openssl req -x509 -newkey rsa:2048 -nodes -keyout key.pem -out ca.pem -subj /CN=test"
        " -addext subjectAltName=IP:127.0.0.1",
    ):
        subprocess.run(command.split(), cwd=tmp_path, check=True, capture_output=True)
    address = f"127.0.0.1:{free_port()}"
    files = {"config.file": "prometheus.yml", "web.config.file": "web.yml", "storage.tsdb.path": "data"}
    flags = [f"--{flag}={tmp_path / name}" for flag, name in files.items()]
    with started(["prometheus", f"--web.listen-address={address}", *flags], "ready to receive web requests"):
        yield address


def test_prometheus_with_backfill_a_password_and_a_private_authority(pulling, prometheus, tmp_path):
    sound = {"url": f"https://{prometheus}", "promql": "2 * minutes", "ca_file": str(tmp_path / "ca.pem")}
    sound |= {"headers": {"Authorization": f"Basic {b64encode(b'me:open-sesame').decode()}"}}
    variants = {
        "doubled": {},
        "by_url": {"url": f"https://me:open-sesame@{prometheus}", "headers": None, "backfill": "5m"},
        "untrusted": {"ca_file": None},
        "unknown": {"headers": None},
        "misspelt": {"promql": "rate(minutes"},
    }
    pulling.configure(*(sound | {"metric": metric} | keys for metric, keys in variants.items()))
    pulling.poll(at(0))
    pulling.poll(at(1))
    times = np.arange(at(0, 0) - 9 * DAY, at(1), MINUTE)
    stored = pulling.samples()
    assert (
        stored['doubled{job="a"}'] == stored['doubled{job="b"}'] == dict(zip(times, 2 * (times // MINUTE), strict=True))
    )
    assert len(stored['by_url{job="a"}']) == 65
    assert "certificate verify failed" in pulling.state("untrusted").error
    assert "HTTP 401 Unauthorized" in pulling.state("unknown").error
    assert "parse error" in pulling.state("misspelt").error


@pytest.fixture
def mariadb(tmp_path):
    import pymysql

    port, own = free_port(), ["--no-defaults", f"--datadir={tmp_path}/data", *["--user=root"] * (os.geteuid() == 0)]
    subprocess.run(["mariadb-install-db", *own], check=True, capture_output=True)
    listening = ["--bind-address=127.0.0.1", f"--port={port}", f"--socket={tmp_path}/s", "--skip-grant-tables"]
    with (
        started(["mariadbd", *own, *listening, "--default-time-zone=+05:45"], "ready for connections"),
        pymysql.connect(host="127.0.0.1", port=port, user="root", database="test", autocommit=True) as connection,
    ):
        yield f"mysql://root@127.0.0.1:{port}/test", connection.cursor()


def test_mariadb_is_read_in_utc_only_read_and_timed_out(pulling, mariadb):
    url, cursor = mariadb
    cursor.execute("SET time_zone = '+00:00'")
    cursor.execute("CREATE TABLE orders (at timestamp, country text, amount decimal(9, 2))")
    cursor.execute("CREATE TABLE log (n int)")
    cursor.execute("CREATE FUNCTION note() RETURNS int BEGIN INSERT INTO log VALUES (1); RETURN 1; END")
    rows = [(to_datetime(at(hour)).replace(tzinfo=None), country, 1.5) for hour, country in enumerate(["DE", "de"])]
    cursor.executemany("INSERT INTO orders VALUES (%s, %s, %s)", rows)
    keys = {"url": url, "table": "test.orders", "time": "at", "step": "1h"}
    pulling.configure(
        keys | {"metric": "sales", "value": "sum(amount)", "by": "country", "where": "country LIKE 'D%'"},
        keys | {"metric": "writes", "ready": "SELECT note()"},
        keys | {"metric": "hangs", "where": "sleep(30) = 0", "timeout": "1s"},
    )
    pulling.poll(at(2))
    assert pulling.samples() == {
        "sales": dict.fromkeys(hours(0, 1), 1.5),
        'sales{country="DE"}': {at(0, 0): 1.5, at(1, 0): 0},
        'sales{country="de"}': {at(1, 0): 1.5},
    }
    assert "READ ONLY" in pulling.state("writes").error
    assert pulling.state("hangs").error == "the query timed out after 1 s"


def test_a_running_service_follows_its_settings_and_stops_though_a_query_hangs(shop, service, pulling):
    shop.add([THIS_HOUR - 2 * HOUR], 3, amount=5)
    service.configure(toml(shop.source(every="1s")))
    with running("up", **service.variables) as (process, _):
        wait_for("the pull", lambda: pulling.values()[:1] == [3])
        shop.add([THIS_HOUR - 2 * HOUR], amount=5)
        wait_for("the pull", lambda: pulling.values()[:1] == [4])
        service.configure(toml(shop.source(every="1s", value="sum(amount)", timeout="1h")))
        wait_for("the pull", lambda: pulling.values()[:1] == [20])
        with shop.connection.transaction():
            shop.sql("LOCK orders")
            wait_for(
                "the query",
                lambda: shop.sql("SELECT FROM pg_locks WHERE relation = 'orders'::regclass AND NOT granted").rowcount,
            )
            process.terminate()
            assert process.wait(30) == 0
    assert pulling.state().error is None
