"""What /metrics shows."""

from collections.abc import Iterator, Mapping

from prometheus_client.core import GaugeMetricFamily
from prometheus_client.registry import Collector
from sqlalchemy import Engine

from offbeat.settings import Settings
from offbeat.store.counts import Counts
from offbeat.store.database import DATABASE_ERRORS, Transaction, transaction
from offbeat.units import SECOND
from offbeat.worker.health import is_alive, worker_problem


class Gauges(Collector):
    def __init__(self, engine: Engine, settings: Settings, counts: Counts) -> None:
        self._engine, self._settings, self._counts = engine, settings, counts

    def collect(self) -> list[GaugeMetricFamily]:
        try:
            with transaction(self._engine, snapshot=True) as tx:
                gauges = [*_scoring(tx, self._counts), *_telling(tx, self._settings), *_sources(tx)]
        except DATABASE_ERRORS:
            gauges = []
        return [_gauge("database_up", "Whether the database answers", bool(gauges)), *gauges]


def _scoring(tx: Transaction, counts: Counts) -> Iterator[GaugeMetricFamily]:
    [backlog], totals = counts.backlog.rows(tx), tx.row("read_totals")
    alive = list(filter(is_alive, tx.rows("list_workers")))
    yield _gauge("healthy", "Whether /healthz passes", worker_problem(tx) is None)
    yield _gauge("lag_seconds", "How long the oldest unscored sample has waited", backlog.age / SECOND)
    yield _gauge("backlog_samples", "Samples that wait to be scored", backlog.samples)
    yield _gauge("workers", "Workers that are alive", len(alive))
    ticks = {worker.name: worker.tick_seconds or 0 for worker in alive}
    yield _gauges("tick_seconds", "How long the last tick that had work took", "worker", ticks)
    yield _gauges("series", "Series", "status", dict(counts.series.rows(tx)))
    yield _gauge("catching_up_series", "Series that are being replayed", totals.catching_up)
    yield _gauge("failed_catch_up_series", "Series whose replay fails", totals.failed_catch_ups)
    yield _gauges("rejected_samples", "Samples set aside in the last 24 h", "reason", dict(counts.rejected.rows(tx)))
    yield _gauge("open_incidents", "Incidents that have not ended", totals.open_incidents)


def _telling(tx: Transaction, settings: Settings) -> Iterator[GaugeMetricFamily]:
    waiting, finished = tx.rows("count_undelivered"), tx.rows("count_finished_deliveries")
    zeros = {channel.name: 0.0 for channel in settings.channels}
    for name, meaning, values in (
        ("undelivered_messages", "Messages that wait", {row.channel: row.messages for row in waiting}),
        ("delivery_lag_seconds", "How long the oldest has waited", {row.channel: row.age / SECOND for row in waiting}),
        (
            "delivery_failures",
            "Failed tries of waiting messages",
            {row.channel: row.failed_attempts for row in waiting},
        ),
        ("sent_messages", "Messages sent in the last 24 h", {row.channel: row.sent for row in finished}),
        ("given_up_messages", "Refused and logged in the last 24 h", {row.channel: row.given_up for row in finished}),
    ):
        yield _gauges(name, meaning, "channel", zeros | values)


def _sources(tx: Transaction) -> Iterator[GaugeMetricFamily]:
    is_up = {source.name: source.error is None for source in tx.rows("list_source_states")}
    yield _gauges("source_up", "Whether the last pull worked", "source", is_up)


def _gauge(name: str, meaning: str, value: float) -> GaugeMetricFamily:
    return GaugeMetricFamily(f"offbeat_{name}", meaning, value)


def _gauges(name: str, meaning: str, label: str, values: Mapping[str, float]) -> GaugeMetricFamily:
    family = GaugeMetricFamily(f"offbeat_{name}", meaning, labels=[label])
    for key, value in values.items():
        family.add_metric([key], value)
    return family
