"""Whether offbeat itself keeps up."""

from grafana_foundation_sdk.models.dashboard import Dashboard

from grafana.generator.panels import bars, binned, board, figure, laid_out, rows
from offbeat.store.database import query
from offbeat.store.leases import LEASE_SECONDS
from offbeat.units import SECOND
from offbeat.worker.health import MOST_LAG

_HEARTBEAT = "SELECT extract(epoch FROM now() - max(seen_at)) AS seconds FROM offbeat.workers WHERE kind <> 'import'"
_WORKERS = """
    SELECT name, kind, (SELECT count(*) FROM offbeat.shards WHERE worker_id = w.id) AS shards,
           seen_at AS "last seen", tick_seconds AS "last tick", stopped_at AS stopped
    FROM offbeat.workers w ORDER BY seen_at DESC LIMIT 100"""
_REJECTED_OVER_TIME = f"""
    SELECT {binned("rejected_at")} AS time, reason AS metric, count(*) AS samples
    FROM offbeat.rejected WHERE $__timeFilter(rejected_at) GROUP BY 1, 2 ORDER BY 1"""
# As text, since a rejected time or value may be infinite, or NaN.
_REJECTED = """
    SELECT rejected_at AS rejected, reason, left(metric, 500) AS metric,
           CASE WHEN offbeat.is_huge(labels) THEN 'too long to show' ELSE left(labels::text, 500) END AS labels,
           time::text AS "sample's time", value::text
    FROM offbeat.rejected WHERE $__timeFilter(rejected_at) ORDER BY 1 DESC LIMIT 100"""
_DELIVERIES_OVER_TIME = f"""
    SELECT {binned("created_at")} AS time,
           CASE WHEN finished_at IS NULL THEN 'waiting' WHEN error IS NULL THEN 'sent' ELSE 'given up' END AS metric,
           count(*) AS messages
    FROM offbeat.deliveries WHERE $__timeFilter(created_at) GROUP BY 1, 2 ORDER BY 1"""
_CHANNELS = """
    SELECT channel, count(*) FILTER (WHERE finished_at IS NOT NULL AND error IS NULL) AS sent,
           count(*) FILTER (WHERE finished_at IS NULL) AS waiting,
           count(error) FILTER (WHERE finished_at IS NOT NULL) AS "given up",
           max(error) FILTER (WHERE finished_at IS NULL) AS "failing with"
    FROM offbeat.deliveries WHERE $__timeFilter(created_at) OR finished_at IS NULL GROUP BY 1 ORDER BY 1"""
_TABLES = """
    SELECT relname::text AS "table", pg_total_relation_size(oid) AS size FROM pg_class
    WHERE relnamespace = 'offbeat'::regnamespace AND relkind = 'r' ORDER BY 2 DESC LIMIT 10"""
_SOURCES = """
    SELECT name, last_success_at AS "last read", coalesce(error, warning) AS trouble
    FROM offbeat.sources ORDER BY error IS NULL, name"""


def _of_status(column: str, query_name: str) -> str:
    """From a query of `offbeat status`, so that the two agree."""
    lines = [line for line in query(query_name).splitlines() if not line.startswith("--")]
    return "\n".join([f"SELECT {column} FROM (", *lines, ") status"])


def health() -> Dashboard:
    panels = [
        figure("Lag", _of_status("age / 1e6 AS seconds", "read_backlog"), "s", MOST_LAG / SECOND, width=4).description(
            "How long the oldest unscored sample has waited."
        ),
        figure("Backlog", _of_status("samples", "read_backlog"), width=4).description("Samples waiting to be scored."),
        figure("Series catching up", _of_status("catching_up", "read_totals"), width=4),
        figure("Last heartbeat", _HEARTBEAT, "s", LEASE_SECONDS, width=4),
        figure("Storage", _of_status("bytes", "read_storage"), "decbytes", width=4),
        figure("Growth a day", _of_status("bytes_a_day", "read_storage"), "decbytes", width=4),
        bars("Rejected samples", _REJECTED_OVER_TIME, width=10),
        rows("The latest rejected", _REJECTED, width=14),
        bars("Deliveries", _DELIVERIES_OVER_TIME, width=10),
        rows("Channels", _CHANNELS, width=14),
        rows("Workers", _WORKERS, {"last tick": {"unit": "s"}}, width=10),
        rows("Sources", _SOURCES, width=8),
        rows("Largest tables", _TABLES, {"size": {"unit": "decbytes"}}, width=6),
    ]
    return laid_out(board("health"), panels)
