import json
import re

import pytest

from grafana.generator import generate
from offbeat.cli.main import main
from tests.grafana.imitation import DASHBOARDS, FOLDER, queries


def test_the_committed_dashboards_are_the_generators():
    committed = {path.name: path.read_text() for path in FOLDER.glob("dashboards/*")}
    assert committed == generate(), "run `python -m grafana.generator`"


def test_each_dashboard_can_be_provisioned_and_links_to_the_others():
    for uid, board in DASHBOARDS.items():
        assert (board["uid"], "id" in board) == (uid, False)
        assert len({panel["id"] for panel in board["panels"]}) == len(board["panels"])
        assert all(panel["gridPos"]["x"] + panel["gridPos"]["w"] <= 24 for panel in board["panels"])
        assert set(re.findall(r"/d/([\w-]+)", json.dumps(board))) | {uid} == set(DASHBOARDS)
    assert "s" in [variable["name"] for variable in DASHBOARDS["offbeat-series"]["templating"]["list"]]


def test_queries_use_the_provisioned_datasource_and_compose_mounts_the_dashboards():
    provisioned = dict(re.findall(r"(\w+): (.+)", (FOLDER / "provisioning/datasources/offbeat.yml").read_text()))
    for query in queries():
        assert query.owner["datasource"] == query.target["datasource"] == {k: provisioned[k] for k in ("type", "uid")}
    [path] = re.findall("path: (.+)", (FOLDER / "provisioning/dashboards/offbeat.yml").read_text())
    assert f"./grafana/dashboards:{path}:ro" in (FOLDER.parent / "docker-compose.yml").read_text()


def command(*words):
    with pytest.raises(SystemExit) as stop:
        main(["grafana", *map(str, words)])
    return stop.value.code


def test_the_command_writes_them_for_another_datasource(tmp_path):
    assert command("--out", tmp_path / "new", "--datasource", "shop-db") is None
    for uid in DASHBOARDS:
        assert set(re.findall(r'"uid": "(.*)"', (tmp_path / f"new/{uid}.json").read_text())) == {uid, "shop-db"}
    assert "takes a uid" in command("--out", tmp_path, "--datasource", 'my "db"')
    assert "cannot write" in command("--out", tmp_path / "new/offbeat-series.json")
