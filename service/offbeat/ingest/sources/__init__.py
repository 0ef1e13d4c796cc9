"""Pulled sources: a table or query in the user's database, or a PromQL query."""

from offbeat.ingest.grid import Grid
from offbeat.ingest.sources.prometheus import PrometheusReader
from offbeat.ingest.sources.reader import Name, Reader, Samples, SourceError, TimedOutError, TooMuchError
from offbeat.ingest.sources.table import TableReader
from offbeat.settings import Settings
from offbeat.settings.sources import Source, Table

__all__ = ["Name", "Reader", "Samples", "SourceError", "TimedOutError", "TooMuchError", "open_reader", "zone_of"]


def zone_of(source: Source, settings: Settings) -> str:
    """All series of a source share their buckets, so a rule for only some of its groups has no say."""
    return settings.rule_for(source.values[0].metric, source.labels).timezone


def open_reader(source: Source, zone: str) -> Reader:
    grid = Grid(source.step, zone)
    if isinstance(source.origin, Table):
        return TableReader(source, source.origin, grid)
    return PrometheusReader(source, source.origin, grid)
