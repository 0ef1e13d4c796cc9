import json
import re

from grafana.generator import generate
from tests.grafana.imitation import DASHBOARDS, FOLDER, queries
from tests.support.command import offbeat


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


def test_the_command_writes_them_for_another_datasource(tmp_path):
    assert offbeat("grafana", "--out", tmp_path / "new", "--datasource", "shop-db").status == 0
    for uid in DASHBOARDS:
        assert set(re.findall(r'"uid": "(.*)"', (tmp_path / f"new/{uid}.json").read_text())) == {uid, "shop-db"}
    assert "takes a uid" in offbeat("grafana", "--out", tmp_path, "--datasource", 'my "db"').errors
    assert "cannot write" in offbeat("grafana", "--out", tmp_path / "new/offbeat-series.json").errors
