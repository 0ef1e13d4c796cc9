"""What a `[[source]]` measures, and what a bucket without rows then means."""

import re
from dataclasses import dataclass
from itertools import accumulate
from typing import Any

from offbeat.errors import OffbeatError

_ADDS_UP = r"\b(?:count|sum)\s*\("
_IS_A_LEVEL = r"\b(?:avg|min|max|last|median|mode|percentile_\w+|stddev\w*|var(?:iance|_\w+))\s*\("


@dataclass(frozen=True)
class Value:
    metric: str
    sql: str  # Of a ratio, the numerator.
    gaps: str
    denominator: str | None = None
    # avg, min, max or last. If set, `sql` gives readings that each hold until the next, and this sums up a bucket.
    over_time: str | None = None


def read_values(given: dict[str, Any]) -> tuple[Value, ...]:
    """From a source's parsed keys."""
    metric, gaps = given["metric"], given.get("gaps")
    if "promql" in given:
        return (Value(metric, "", gaps or "missing"),)
    if "numerator" in given or "denominator" in given:
        return (_ratio(given),)
    if "step" not in given and "value" not in given:
        raise OffbeatError("give a value, the column to watch, or a step to count rows by")
    written = given.get("value", "count(*)")
    named = {f"{metric}_{k}": sql for k, sql in written.items()} if isinstance(written, dict) else {metric: written}
    values = tuple(_aggregate(*pair, gaps) if "step" in given else _raw(*pair) for pair in named.items())
    if len({value.over_time is None for value in values}) > 1:
        raise OffbeatError("avg, min, max and last of readings that hold need a source apart from other values")
    return values


def _ratio(given: dict[str, Any]) -> Value:
    if "value" in given or not {"numerator", "denominator"} <= given.keys():
        raise OffbeatError("give either value, or both numerator and denominator")
    if given.get("gaps", "missing") != "missing":
        raise OffbeatError('a ratio without volume is missing, so gaps can only be "missing"')
    for key in ("numerator", "denominator"):
        if not re.search(_ADDS_UP, given[key], re.IGNORECASE):
            raise OffbeatError(f"{key} = {given[key]!r}: expected a count(...) or a sum(...)")
    return Value(given["metric"], given["numerator"], "missing", given["denominator"])


def _raw(metric: str, sql: str) -> Value:
    if re.match(rf"\s*(?:{_ADDS_UP}|{_IS_A_LEVEL})", sql, re.IGNORECASE) and not re.search(r"(?i)\bover\b", sql):
        raise OffbeatError(f'value = {sql!r} combines rows, so it needs a step, such as "1h"')
    return Value(metric, sql, "missing")


def _aggregate(metric: str, sql: str, gaps: str | None) -> Value:
    if "(" not in sql:
        raise OffbeatError(f"with a step, value = {sql!r} must combine rows, as in sum({sql}) or avg({sql})")
    call = re.fullmatch(r"\s*(avg|min|max|last)\s*\((.*)\)\s*", sql, re.IGNORECASE | re.DOTALL)
    if call and min(accumulate((letter == "(") - (letter == ")") for letter in call[2]), default=-1) >= 0:
        function = call[1].lower()
        if function == "last" and gaps not in (None, "hold"):
            raise OffbeatError('last(...) is for readings that hold, so gaps can only be "hold"')
        if function == "last" or gaps == "hold":
            return Value(metric, call[2].strip(), "hold", over_time=function)
    return Value(metric, sql, gaps or default_gaps(sql))


def default_gaps(sql: str) -> str:
    """No sale is a sum of 0, but no reading is not a mean of 0.

    >>> [default_gaps(sql) for sql in ("round(SUM(cents) / 100)", "avg(celsius)", "sum(cents) / count(*)")]
    ['zero', 'missing', 'missing']
    """
    code = re.sub(r"'[^']*'", "''", sql.lower())
    is_level = re.search(rf"{_IS_A_LEVEL}|/.*{_ADDS_UP}", code, re.DOTALL)
    return "zero" if re.search(_ADDS_UP, code) and not is_level else "missing"
