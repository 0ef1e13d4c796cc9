"""One series. Its id is typed or linked to, since no menu can hold a million."""

from grafana_foundation_sdk.builders.dashboard import AnnotationQuery, TextBoxVariable
from grafana_foundation_sdk.models.dashboard import Dashboard

from grafana.generator.panels import (
    DATASOURCE,
    NARROW,
    TO_SERIES,
    Sql,
    band,
    board,
    chart,
    colour,
    laid_out,
    link,
    rows,
)

_CHOSEN = "offbeat.chosen_series(${s:sqlstring})"
_IN_RANGE = "started_at <= $__timeTo() AND coalesce(ended_at, 'infinity') >= $__timeFrom()"

_ABOUT = f"""
    SELECT 'Series ' || id AS topic, offbeat.series_name(metric, labels) AS words
    FROM offbeat.series WHERE id = (SELECT {_CHOSEN})
    UNION ALL
    SELECT * FROM offbeat.profile_in_words({_CHOSEN})"""
# Not `sqlstring`, which puts a backslash before each double quote.
_FIND = """
    SELECT id::text AS id, offbeat.series_name(metric, labels) AS series, status
    FROM (SELECT * FROM offbeat.series WHERE offbeat.mentions(metric, labels, '$find') ORDER BY id LIMIT 100) found"""
_FORECAST = f"""
    SELECT time, expected AS forecast, lower AS "forecast lower", upper AS "forecast upper"
    FROM offbeat.forecasts WHERE series_id = (SELECT {_CHOSEN}) AND $__timeFilter(time) ORDER BY 1"""
_INCIDENTS = f"""
    SELECT started_at AS started, ended_at AS ended, summary AS "what happened"
    FROM offbeat.incidents WHERE series_id = (SELECT {_CHOSEN}) AND {_IN_RANGE} ORDER BY 1 DESC LIMIT 200"""
# Grafana reads an annotation's text as HTML.
_REGIONS = f"""
    SELECT started_at AS time, coalesce(ended_at, greatest(now(), started_at)) AS timeend,
           replace(replace(summary, '&', '&amp;'), '<', '&lt;') AS text, kind AS tags
    FROM offbeat.incidents WHERE series_id = (SELECT {_CHOSEN}) AND {_IN_RANGE} ORDER BY 1 DESC LIMIT 200"""


def _points(columns: str) -> str:
    return f"SELECT time, {columns}\nFROM offbeat.drawn({_CHOSEN}, $__timeFrom(), $__timeTo()) ORDER BY 1"


def series() -> Dashboard:
    value = {"value": colour("blue")}
    dots = colour("red") | {"custom.drawStyle": "points", "custom.pointSize": 6, "custom.showPoints": "always"}
    dashed = {"custom.lineStyle": {"fill": "dash", "dash": [6, 6]}, "custom.showPoints": "never"}
    zoom_in = "Missing for older days when over 250,000 samples are in view: zoom in."
    times = {"started": {"custom.width": 180}, "ended": {"custom.width": 180}}
    panels = [
        rows("This series", _ABOUT, {"topic": NARROW}, height=7).show_header(False),
        rows("Find a series", _FIND, {"id": {**NARROW, **TO_SERIES}, "series": TO_SERIES, "status": NARROW}, height=7),
        chart(
            "Value and expected range",
            _points("value, lower, upper, CASE WHEN anomaly THEN value END AS anomaly"),
            styles={**value, **band("lower", "upper", "blue"), "anomaly": dots},
            width=24,
            height=11,
        ),
        chart(
            "Score",
            _points("score, 1 AS threshold"),
            styles={"score": colour("blue"), "threshold": colour("red") | dashed},
        ).description("Above 1 is an anomaly."),
        chart(
            "Moving averages",
            _points('value, cma AS "CMA", ema AS "EMA"'),
            styles={"value": colour("#8e97a866"), "CMA": colour("green"), "EMA": colour("orange")},
        ).description("The cumulative and the exponential moving average."),
        chart("Trend", _points("trend"), styles={"trend": colour("blue")}, width=8),
        chart("Season", _points("seasonal AS season"), styles={"season": colour("blue")}, width=8).description(zoom_in),
        # In numeric, since a float8 that overflows would fail the query.
        chart(
            "Residual",
            _points("value::numeric - trend::numeric - seasonal::numeric AS residual"),
            styles={"residual": colour("blue")},
            width=8,
        ).description(f"The value, less trend and season. {zoom_in}"),
        chart(
            "Forecast",
            _points("value"),
            _FORECAST,
            styles={
                **value,
                **band("forecast lower", "forecast upper", "orange"),
                "forecast": colour("orange") | dashed,
            },
        ).description("For series whose rule sets `forecast`. The time range has to reach into the future."),
        rows("Incidents", _INCIDENTS, times),
    ]
    regions = AnnotationQuery().name("Incidents").enable(True).icon_color("red").datasource(DATASOURCE)
    built = (
        board("series")
        .time("now-24h", "now+3h")
        .with_variable(TextBoxVariable("s").label("Series id").default_value(""))
        .with_variable(
            TextBoxVariable("find").label("Find").default_value("").description("Part of a metric or a label")
        )
        .annotation(regions.target(Sql(_REGIONS)))
        .link(link("A week each way", "/d/offbeat-series?from=now-7d&to=now%2B7d").include_vars(True))
    )
    return laid_out(built, panels)
