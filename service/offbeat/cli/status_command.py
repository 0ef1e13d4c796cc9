import argparse
from collections.abc import Iterable
from typing import Any

from offbeat.alerts.on_call import list_silences
from offbeat.cli.options import add_settings_arguments, settings_from
from offbeat.store.database import open_database, transaction
from offbeat.text import counted, printable
from offbeat.units import HOUR, describe_duration
from offbeat.worker.health import backlog_problem, is_alive, worker_problem


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_settings_arguments(parser)


def run(arguments: argparse.Namespace) -> int:
    with open_database(settings_from(arguments)) as engine, transaction(engine, snapshot=True) as tx:
        backlog, totals, storage = (tx.row(name) for name in ("read_backlog", "read_totals", "read_storage"))
        workers, undelivered = tx.rows("list_workers"), tx.rows("count_undelivered")
        series, rejected = tx.rows("count_series"), tx.rows("count_rejected")
        sources, finished = tx.rows("list_source_states"), tx.rows("count_finished_deliveries")
        silences = list_silences(tx)
        problems = list(filter(None, [worker_problem(tx), backlog_problem(backlog)]))
    if totals.failed_catch_ups:
        problems.append(f"{totals.failed_catch_ups} series cannot catch up; see status_detail in offbeat.series")
    problems += [f"deliveries to {row.channel} are failing: {row.error}" for row in undelivered if row.error]
    problems += [printable(f"source {row.name} is failing: {row.error}") for row in sources if row.error]

    oldest = f", the oldest for {describe_duration(backlog.age)}" if backlog.samples else ""
    behind = f"{totals.catching_up:,} series catching up"
    behind += f", {totals.to_relearn:,} to relearn" if totals.to_relearn else ""
    growth = f", growing by about {_size(storage.bytes_a_day)} a day" if storage.bytes_a_day else ""
    unsent = [(row.channel, row.messages) for row in undelivered] + [("not yet routed", totals.unrouted)]
    unsent += [(f"refused by {row.channel} and logged instead", row.given_up) for row in finished]
    recent = [worker for place, worker in enumerate(workers) if place == 0 or worker.since_seen < HOUR]
    lines = {
        "backlog": f"{counted(backlog.samples, 'sample')} waiting{oldest}; {behind}",
        "workers": f"\n{'':12}".join(map(_worker, recent)) or "none",
        **({"sources": f"\n{'':12}".join(map(_source, sources))} if sources else {}),
        "series": _counts(series),
        "incidents": f"{totals.open_incidents:,} open" + (f"; silences: {len(silences):,}" if silences else ""),
        "sent": f"{_counts((row.channel, row.sent) for row in finished)} in the last 24 h",
        "undelivered": _counts(unsent),
        "rejected": f"{_counts(rejected)} in the last 24 h",
        "storage": f"{_size(storage.bytes)}{growth}",
    }
    for heading, text in lines.items():
        print(f"{heading:12}{text}")
    print("\n".join(f"unhealthy: {problem}" for problem in problems) or "healthy")
    return 1 if problems else 0


def _worker(worker: Any) -> str:
    state = f"{worker.shards} shards" if is_alive(worker) else "stopped" if worker.has_stopped else "stale"
    return f"{worker.name}: {state}, heartbeat {describe_duration(worker.since_seen)} ago"


def _source(source: Any) -> str:
    is_new = source.since_success is None
    state = "failing" if source.error else "late" if source.is_late else "starting" if is_new else "ok"
    read = "never read" if is_new else f"read {describe_duration(source.since_success)} ago"
    return printable(f"{source.name}: {state}, {read}{f'; {source.warning}' if source.warning else ''}")


def _counts(counts: Iterable[tuple[str, int]]) -> str:
    return ", ".join(f"{name}: {count:,}" for name, count in counts if count) or "none"


def _size(size_bytes: int) -> str:
    return f"{size_bytes / 1e9:,.1f} GB" if size_bytes >= 1e9 else f"{size_bytes / 1e6:,.2f} MB"
