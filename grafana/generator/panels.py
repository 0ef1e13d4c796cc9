"""The few kinds of panel that the dashboards are made of."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from inspect import cleandoc
from typing import Any

from grafana_foundation_sdk.builders import common, dashboard, stat, table, timeseries
from grafana_foundation_sdk.cog.runtime import UnknownDataquery
from grafana_foundation_sdk.models import common as kinds
from grafana_foundation_sdk.models import dashboard as models

DATASOURCE = kinds.DataSourceRef(type_val="grafana-postgresql-datasource", uid="offbeat")
TO_SERIES = {
    "links": [{"title": "Open the series", "url": "/d/offbeat-series?var-s=${__data.fields.id}&${__url_time_range}"}]
}
NARROW = {"custom.width": 110}

Styles = Mapping[str, Mapping[str, object]]  # By column, the properties that it overrides.


@dataclass(frozen=True)
class Sql:
    """The SDK has no builder for a Postgres query, and takes anything with a `build`."""

    text: str
    format: str = "table"
    ref_id: str = "A"

    def build(self) -> UnknownDataquery:
        editor = {"editorMode": "code", "rawQuery": True, "datasource": DATASOURCE.to_json()}
        return UnknownDataquery(editor | {"refId": self.ref_id, "format": self.format, "rawSql": cleandoc(self.text)})


def binned(column: str) -> str:
    """In milliseconds, since `$__interval` can be a year, which date_bin refuses."""
    return f"date_bin($__interval_ms * interval '1 millisecond', {column}, 'epoch')"


def colour(name: str) -> dict[str, object]:
    return {"color": {"mode": "fixed", "fixedColor": name}}


def band(lower: str, upper: str, shade: str) -> Styles:
    edge = colour(shade) | {"custom.lineWidth": 0, "custom.showPoints": "never"}
    return {lower: edge, upper: edge | {"custom.fillBelowTo": lower, "custom.fillOpacity": 15}}


def chart(
    title: str, *queries: str, styles: Styles | None = None, width: int = 12, height: int = 8
) -> timeseries.Panel:
    panel = (
        timeseries.Panel()
        .line_width(1)
        .fill_opacity(0)
        .span_nulls(False)
        .legend(common.VizLegendOptions().show_legend(True).placement(kinds.LegendPlacement.BOTTOM))
        .tooltip(common.VizTooltipOptions().mode(kinds.TooltipDisplayMode.MULTI))
    )
    targets = [Sql(query, "time_series", ref_id) for query, ref_id in zip(queries, "ABC", strict=False)]
    _fill(panel, title, targets, styles, width, height)
    return panel


def bars(title: str, query: str, width: int = 12) -> timeseries.Panel:
    stacked = common.StackingConfig().mode(kinds.StackingMode.NORMAL)
    panel = chart(title, query, width=width).draw_style(kinds.GraphDrawStyle.BARS).fill_opacity(80).stacking(stacked)
    return panel.max_data_points(60).min(0).decimals(0).no_value("None")


def rows(title: str, query: str, styles: Styles | None = None, width: int = 12, height: int = 8) -> table.Panel:
    panel = table.Panel().no_value("–")
    _fill(panel, title, [Sql(query)], styles, width, height)
    return panel


def figure(title: str, query: str, unit: str = "locale", red_from: float | None = None, width: int = 6) -> stat.Panel:
    steps = (
        [models.Threshold(None, "text")]
        if red_from is None
        else [models.Threshold(None, "green"), models.Threshold(red_from, "red")]
    )
    panel = (
        stat.Panel()
        .unit(unit)
        .no_value("–")
        .graph_mode(kinds.BigValueGraphMode.NONE)
        .reduce_options(common.ReduceDataOptions().calcs(["lastNotNull"]))
        .thresholds(dashboard.ThresholdsConfig().mode(models.ThresholdsMode.ABSOLUTE).steps(steps))
    )
    _fill(panel, title, [Sql(query)], None, width, 4)
    return panel


def board(name: str) -> dashboard.Dashboard:
    built = dashboard.Dashboard(f"offbeat: {name}").uid(f"offbeat-{name}").tags(["offbeat"]).timezone("browser")
    for other in ("overview", "series", "health"):
        if other != name:
            built.link(link(other.title(), f"/d/offbeat-{other}").keep_time(True))
    return built.time("now-24h", "now").refresh("1m").tooltip(models.DashboardCursorSync.CROSSHAIR)


def link(title: str, url: str) -> dashboard.DashboardLink:
    return dashboard.DashboardLink(title).type(models.DashboardLinkType.LINK).icon("dashboard").url(url)


def laid_out(built: dashboard.Dashboard, panels: Sequence[Any]) -> models.Dashboard:
    for number, panel in enumerate(panels, 1):
        built.with_panel(panel.id(number))
    finished = built.build()
    for control in [*(finished.links or []), *(finished.annotations.list_val or [])]:
        control.placement = None  # The SDK's default would hide it in a menu.
    return finished


def _fill(panel: Any, title: str, targets: Sequence[Sql], styles: Styles | None, width: int, height: int) -> None:
    panel.title(title).datasource(DATASOURCE).targets(list(targets)).span(width).height(height)
    for column, properties in (styles or {}).items():
        panel.override_by_name(column, [models.DynamicConfigValue(key, value) for key, value in properties.items()])
