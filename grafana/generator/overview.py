"""What needs attention, across all series."""

from grafana_foundation_sdk.models.dashboard import Dashboard

from grafana.generator.panels import NARROW, TO_SERIES, bars, binned, board, figure, laid_out, rows

_INCIDENTS = """
    SELECT series_id::text AS id, started_at AS started, {}kind, summary AS "what happened"
    FROM offbeat.incidents WHERE {} ORDER BY {}started_at DESC LIMIT 200"""
_MOST_UNUSUAL = """
    SELECT s.id::text AS id, offbeat.series_name(s.metric, s.labels) AS series, top.score
    FROM offbeat.most_unusual(now() - interval '15 minutes') top JOIN offbeat.series s ON s.id = top.series_id
    ORDER BY 3 DESC"""
_OVER_TIME = f"""
    SELECT {binned("started_at")} AS time, kind AS metric, count(*) AS incidents
    FROM offbeat.incidents WHERE $__timeFilter(started_at) GROUP BY 1, 2 ORDER BY 1"""


def overview() -> Dashboard:
    linked = {"id": {**NARROW, **TO_SERIES}, "started": {"custom.width": 180}, "kind": {"custom.width": 130}}
    linked["what happened"] = TO_SERIES
    unusual = {"id": linked["id"], "series": TO_SERIES, "score": {**NARROW, "decimals": 2}}
    panels = [
        figure("Open incidents", "SELECT count(*) FROM offbeat.incidents WHERE ended_at IS NULL", red_from=1),
        figure("Incidents in this range", "SELECT count(*) FROM offbeat.incidents WHERE $__timeFilter(started_at)"),
        figure("Series watched", "SELECT count(*) FROM offbeat.series WHERE status IN ('watching', 'fit failed')"),
        figure("Series still learning", "SELECT count(*) FROM offbeat.series WHERE status = 'learning'"),
        rows("Open now", _INCIDENTS.format("", "ended_at IS NULL", "coalesce(rank, 0.5) DESC, "), linked, width=24),
        rows("Most unusual now", _MOST_UNUSUAL, unusual, width=9).description(
            "The highest score of the last 15 minutes, where it is over 0.8. Above 1 is an anomaly."
        ),
        bars("Incidents over time", _OVER_TIME, width=10),
        rows(
            "Series by status",
            "SELECT status, count(*) AS series FROM offbeat.series GROUP BY 1 ORDER BY 2 DESC",
            width=5,
        ),
        rows(
            "Ended",
            _INCIDENTS.format("ended_at AS ended, ", "ended_at >= $__timeFrom() AND started_at <= $__timeTo()", ""),
            linked | {"ended": linked["started"]},
            width=24,
        ),
    ]
    return laid_out(board("overview"), panels)
