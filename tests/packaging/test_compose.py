"""The compose file, as far as it can be tried without a Docker engine."""

import json
import os
import re
import subprocess
import sys
from pathlib import Path

import psycopg
import pytest
from psycopg.conninfo import conninfo_to_dict, make_conninfo

from offbeat.settings import load_settings
from offbeat.store.embedded import embedded_postgres
from offbeat.store.embedded.programs import find_programs

pytestmark = pytest.mark.heavy

ROOT = Path(__file__).parents[2]
SECRET_NAMES = re.search(r"for name in ([A-Z_\s\\]+);", (ROOT / "docs/deploy.md").read_text())[1]
SECRETS = {name: f"it's @{name}:/%" for name in re.findall(r"\w+", SECRET_NAMES)}


def compose_config(variables):
    command = ["docker-compose", "--env-file", os.devnull, "config", "--format", "json"]
    return subprocess.run(command, cwd=ROOT, env={"PATH": os.environ["PATH"], **variables}, capture_output=True)


@pytest.fixture(scope="module")
def services():
    result = compose_config(SECRETS | {"OFFBEAT_NOTIFY": "https://example.com/hook"})
    assert (result.returncode, result.stderr) == (0, b"")
    return json.loads(result.stdout)["services"]


@pytest.mark.parametrize("missing", SECRETS)
def test_no_secret_has_a_default(missing):
    result = compose_config(SECRETS | {missing: ""})
    assert result.returncode != 0
    assert missing.encode() in result.stderr


def test_ports_are_published_on_loopback_only(services):
    assert {port["host_ip"] for service in services.values() for port in service.get("ports", [])} == {"127.0.0.1"}


def test_every_mounted_path_exists(services):
    mounts = [mount for service in services.values() for mount in service.get("volumes", [])]
    assert {Path(mount["source"]).exists() for mount in mounts if mount["type"] == "bind"} == {True}


def test_offbeat_accepts_its_environment(services):
    settings = load_settings({}, services["offbeat"]["environment"])
    assert (settings.host, settings.token) == ("0.0.0.0", SECRETS["OFFBEAT_TOKEN"])
    assert [channel.url for channel in settings.channels] == ["https://example.com/hook"]


@pytest.fixture
def db_socket(tmp_path, services):
    """Stands in for the db container: a superuser named postgres, and a password for every login."""
    password = services["db"]["environment"]["POSTGRES_PASSWORD"]
    with embedded_postgres(tmp_path) as url:
        with psycopg.connect(url) as connection:
            connection.execute(psycopg.sql.SQL("CREATE ROLE postgres SUPERUSER LOGIN PASSWORD {}").format(password))
        with psycopg.connect(url, user="postgres", password=password, dbname="postgres", autocommit=True) as connection:
            connection.execute("DROP DATABASE offbeat WITH (FORCE)")
            connection.execute("ALTER ROLE offbeat RENAME TO bootstrap")
            (tmp_path / "postgres/cluster/pg_hba.conf").write_text("local all all scram-sha-256\n")
            connection.execute("SELECT pg_reload_conf()")
        yield conninfo_to_dict(url)["host"]


def test_the_containers_commands_give_offbeat_a_plain_owner_and_grafana_a_reader(services, db_socket):
    path = os.pathsep.join([str(find_programs(None).postgres.parent), str(Path(sys.executable).parent), os.defpath])

    def run(service, command, **changes):
        environment = services[service]["environment"] | changes | {"PYTHONPATH": str(ROOT / "service")}
        subprocess.run(command, cwd=ROOT, env=environment | {"PATH": path, "PGHOST": db_socket}, check=True)

    init = ["psql", "--username=postgres", "--set=ON_ERROR_STOP=1", f"--file={ROOT}/deploy/owner.sql"]
    run("db", init, PGPASSWORD=SECRETS["POSTGRES_PASSWORD"])
    owner_url = services["offbeat"]["environment"]["OFFBEAT_DATABASE_URL"].replace("@db/", "@/")
    run("offbeat", ["offbeat", "migrate"], OFFBEAT_DATABASE_URL=owner_url)
    roles = [word.replace("=/deploy/", "=deploy/") for word in services["roles"]["command"]]
    for _ in range(2):
        run("roles", services["roles"]["entrypoint"] + roles)

    datasource = dict(re.findall(r"(\w+): (.+)", (ROOT / "grafana/provisioning/datasources/offbeat.yml").read_text()))
    password = services["grafana"]["environment"][datasource["password"].removeprefix("$")]
    login = make_conninfo(host=db_socket, dbname=datasource["database"], user=datasource["user"], password=password)
    with psycopg.connect(login, port=5432, autocommit=True) as grafana:
        powers = "SELECT rolsuper OR rolcreaterole OR rolcreatedb FROM pg_roles WHERE rolname = 'offbeat'"
        assert grafana.execute(powers).fetchone() == (False,)
        assert grafana.execute("SELECT count(*) FROM offbeat.incidents").fetchone() == (0,)
        assert grafana.execute("SELECT * FROM offbeat.points(1, '-infinity', 'infinity')").fetchall() == []
        for write in (
            "INSERT INTO offbeat.inbox (metric, value) VALUES ('m', 1)",
            "DELETE FROM offbeat.incidents",
            "CREATE TABLE public.mine ()",
            "CREATE TEMPORARY TABLE mine ()",
        ):
            with pytest.raises(psycopg.errors.InsufficientPrivilege):
                grafana.execute(write)
