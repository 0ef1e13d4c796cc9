"""`[[source]]` tables."""

import re
import sys
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any
from urllib.parse import urlsplit

from offbeat.errors import OffbeatError
from offbeat.rules import checked_timezone, one_of, parse_flag
from offbeat.selectors import series_name
from offbeat.settings.parsing import require_known, web_url, within
from offbeat.settings.shaping import GAPS
from offbeat.settings.source_values import Value, read_values
from offbeat.units import DAY, HOUR, MINUTE, SECOND, WEEK, Step, parse_duration, parse_step


@dataclass(frozen=True)
class Table:
    """Rows in a database. `name`, `time`, `by` and `changed` are identifiers; `query`, `where` and `ready` are SQL."""

    name: str | None
    query: str | None
    time: str
    where: str | None
    by: tuple[str, ...]
    total: bool
    changed: str | None
    ready: str | None
    column_timezone: str


@dataclass(frozen=True)
class PromQuery:
    promql: str
    ca_file: str | None
    headers: Mapping[str, str] = field(repr=False)


@dataclass(frozen=True)
class Source:
    """Durations are in microseconds."""

    name: str
    metric: str
    url: str = field(repr=False)
    origin: Table | PromQuery
    values: tuple[Value, ...]
    labels: Mapping[str, str]
    step: Step | None  # None reads raw rows.
    delay: int
    lookback: int
    backfill: int | None  # None: as suits how dense the raw rows are.
    hold_for: int
    min_volume: float
    every: int
    timeout: int
    late_after: int


def _text(written: object) -> str:
    if not isinstance(written, str) or not written.strip() or "\0" in written:
        raise ValueError("expected text")
    return written


def _sql(written: object) -> str:
    return _text(written).strip().removesuffix(";")


def _columns(written: object) -> tuple[str, ...]:
    return tuple(dict.fromkeys(map(_text, written if isinstance(written, list) else [written])))


def _texts(written: object) -> dict[str, str]:
    if not isinstance(written, dict):
        raise ValueError('expected a table such as { name = "text" }')
    return {_text(name): _text(text) for name, text in written.items()}


def _headers(written: object) -> dict[str, str]:
    headers = {name: text.strip() for name, text in _texts(written).items()}
    if not all(re.fullmatch(r"[\w-]+: [ -~]+", f"{name}: {text}", re.ASCII) for name, text in headers.items()):
        raise ValueError("expected plain names, and values of printable ASCII on one line")
    return headers


def _step(written: object) -> Step:
    if (step := parse_step(written)).micros % SECOND:
        raise ValueError("expected a whole number of seconds")
    return step


def _period(written: object) -> int:
    if (micros := parse_duration(written)) < SECOND // 10:
        raise ValueError("expected at least 0.1s")
    return micros


def _volume(written: object) -> float:
    if isinstance(written, bool) or not isinstance(written, int | float) or not 0 <= written <= sys.float_info.max:
        raise ValueError("expected a number, 0 or more")
    return float(written)


def _value(written: object) -> object:
    if written and isinstance(written, dict):
        return _texts(written)
    return {name: name for name in _columns(written)} if written and isinstance(written, list) else _text(written)


_Parsers = dict[str, Callable[[object], Any]]
_COMMON_KEYS: _Parsers = {
    **dict.fromkeys(("name", "metric", "url"), _text),
    **dict.fromkeys(("delay", "lookback"), parse_duration),
    **dict.fromkeys(("backfill", "hold_for", "every", "timeout"), _period),
    "labels": _texts,
    "step": _step,
    "gaps": one_of(*GAPS),
}
_TABLE_KEYS: _Parsers = {
    **dict.fromkeys(("table", "time", "changed", "numerator", "denominator"), _text),
    **dict.fromkeys(("query", "where", "ready"), _sql),
    "value": _value,
    "by": _columns,
    "total": parse_flag,
    "min_volume": _volume,
    "late_after": _period,
    "column_timezone": checked_timezone,
}
_PROMQL_KEYS: _Parsers = {"promql": _text, "headers": _headers, "ca_file": _text}
_KEYS = _COMMON_KEYS | _TABLE_KEYS | _PROMQL_KEYS
_NEEDS = {"ready": ("late_after",), "denominator": ("min_volume",), "step": ("numerator", "gaps", "hold_for", "total")}


def read_sources(tables: list[dict[str, object]]) -> tuple[Source, ...]:
    sources = []
    for number, table in enumerate(tables, 1):
        with within(f"source {number}"):
            sources.append(_source(table))
    _require_apart(sources)
    return tuple(sources)


def _require_apart(sources: list[Source]) -> None:
    """Whether groups will clash shows only in the data, so the worker checks those."""
    claimed: dict[str, int] = {}
    for number, source in enumerate(sources, 1):
        is_fixed = isinstance(source.origin, Table) and (source.origin.total or not source.origin.by)
        series = [series_name(value.metric, source.labels) for value in source.values if is_fixed]
        claims = [f"would both write {name}; give them different metrics or labels" for name in series]
        for claim in (*claims, f"are both called {source.name}; give one a name"):
            if (other := claimed.setdefault(claim, number)) != number:
                raise OffbeatError(f"sources {other} and {number} {claim}")


def _source(table: dict[str, object]) -> Source:
    given = _parsed(table)
    if "promql" in given:
        given.setdefault("step", parse_step("1m"))
    _require_fitting(given)
    step, labels, values = given.get("step"), given.get("labels", {}), read_values(given)
    return Source(
        name=given.get("name") or series_name(given["metric"], labels),
        metric=given["metric"],
        url=given["url"],
        origin=_prom_query(given) if "promql" in given else _table(given, values),
        values=values,
        labels=labels,
        step=step,
        min_volume=given.get("min_volume", 30.0),
        **{key: given.get(key, default) for key, default in _default_durations(step, "changed" in given).items()},
    )


def _parsed(table: dict[str, object]) -> dict[str, Any]:
    require_known(table, _KEYS)
    given = {}
    for key, written in table.items():
        try:
            given[key] = _KEYS[key](written)
        except ValueError as error:
            shown = key if key in ("url", "headers") else f"{key} = {written!r}"
            raise OffbeatError(f"{shown}: {error}") from None
    return given


def _require_fitting(given: dict[str, Any]) -> None:
    kinds = [key for key in ("table", "query", "promql") if key in given]
    if len(kinds) != 1:
        raise OffbeatError("give exactly one of table, query and promql")
    is_promql = kinds == ["promql"]
    if foreign := sorted(given.keys() & (_TABLE_KEYS if is_promql else _PROMQL_KEYS)):
        raise OffbeatError(f"{foreign[0]} does not go with {kinds[0]}")
    if missing := [key for key in ("metric", "url", *([] if is_promql else ["time"])) if key not in given]:
        raise OffbeatError(f"{missing[0]} is missing")
    for needed, keys in _NEEDS.items():
        if needed not in given and (needing := [key for key in keys if key in given]):
            raise OffbeatError(f"{needing[0]} needs {needed}")


def _table(given: dict[str, Any], values: tuple[Value, ...]) -> Table:
    by, can_total = given.get("by", ()), "step" in given and not values[0].over_time
    if given.get("total") and not can_total:
        raise OffbeatError("readings that hold have no total")
    if twice := sorted(set(by) & given.get("labels", {}).keys()):
        raise OffbeatError(f"{twice[0]} is in both by and labels")
    return Table(
        name=given.get("table"),
        time=given["time"],
        by=by,
        total=bool(by) and given.get("total", can_total),
        column_timezone=given.get("column_timezone", "UTC"),
        **{key: given.get(key) for key in ("query", "where", "changed", "ready")},
    )


def _prom_query(given: dict[str, Any]) -> PromQuery:
    if "@" in urlsplit(web_url("url", given["url"])).path:
        raise OffbeatError("url: write / in a password as %2F")  # Or its start would pass for the host, and be shown.
    return PromQuery(given["promql"], given.get("ca_file"), given.get("headers", {}))


def _default_durations(step: Step | None, has_changed_column: bool) -> dict[str, Any]:
    size = step.micros if step else 0
    # Enough to learn the longest season that the step can show, in some tens of thousands of samples at most.
    backfill = 3 * 366 * DAY if size >= DAY else min(12 * WEEK, 40_320 * size)
    return {
        "delay": min(size, MINUTE),
        "lookback": 0 if has_changed_column else max(3 * size, 10 * MINUTE),
        "backfill": backfill if step else None,
        "hold_for": max(DAY, 3 * size),
        "every": min(max(size // 12, 30 * SECOND), HOUR),
        "timeout": MINUTE,
        "late_after": max(size, 15 * MINUTE),
    }
