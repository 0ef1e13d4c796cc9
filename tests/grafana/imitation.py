"""What Grafana does to a dashboard's queries before Postgres sees them."""

import json
import re
from datetime import UTC, timedelta
from pathlib import Path
from typing import NamedTuple

FOLDER = Path(__file__).parents[2] / "grafana"
DASHBOARDS = {path.stem: json.loads(path.read_text()) for path in sorted(FOLDER.glob("dashboards/*.json"))}


class Query(NamedTuple):
    dashboard: dict
    owner: dict  # A panel, an annotation or a variable.
    target: dict

    @property
    def name(self):
        return f"{self.dashboard['uid']}: {self.owner.get('title') or self.owner['name'] + ' (not a panel)'}"

    def sql(self, since, until, **given):
        """Variables first, then the interval, comments and macros."""
        variables = {each["name"]: each["query"] for each in self.dashboard["templating"].get("list", [])}

        def variable(found):
            name = found[1] or found[3]
            if name.startswith("__"):
                return found[0]
            quoted = given.get(name, variables[name]).replace("'", "''")
            return {None: quoted, "sqlstring": "'" + quoted.replace('"', '\\"') + "'"}[found[2]]

        interval = max((until - since) / self.owner.get("maxDataPoints", 1000), timedelta(seconds=10))
        sql = re.sub(r"\$\{(\w+)(?::(\w+))?\}|\$(\w+)", variable, self.target["rawSql"])
        sql = sql.replace("$__interval_ms", str(interval // timedelta(milliseconds=1)))
        assert "--" not in self.target["rawSql"], "Grafana removes comments, and this imitation does not"
        start, end = (f"'{moment.astimezone(UTC):%Y-%m-%dT%H:%M:%S.%f}Z'" for moment in (since, until))
        macros = {"__timeFilter": f"{{}} BETWEEN {start} AND {end}", "__timeFrom": start, "__timeTo": end}
        return re.sub(
            r"\$([_a-zA-Z0-9]+)\(([^\)]*)\)", lambda found: macros[found[1]].format(*found[2].split(",")), sql
        )


def queries():
    for board in DASHBOARDS.values():
        for panel in board["panels"]:
            yield from (Query(board, panel, target) for target in panel["targets"])
        for annotation in board["annotations"].get("list", []):
            yield Query(board, annotation, annotation["target"])
        for variable in board["templating"].get("list", []):
            if variable["type"] != "textbox":
                yield Query(board, variable, {"rawSql": variable["query"], "format": "table"})
