"""From the search box to a page of rows."""

from dataclasses import dataclass
from typing import Any

from offbeat.errors import OffbeatError
from offbeat.selectors import METRIC_LABEL, Matcher, parse_selector
from offbeat.store.database import Transaction

ROWS_A_PAGE = 25


@dataclass(frozen=True)
class Found:
    rows: list[Any]
    page: int
    has_more: bool
    error: str | None = None


def find(tx: Transaction, query_name: str, text: str, page: str, **parameters: object) -> Found:
    """Text with a brace is a selector. Any other is looked for in metrics and labels."""
    number = max(int(page), 1) if page.isdecimal() and len(page) < 9 else 1
    try:
        scope = _scope(tx, text.strip())
    except OffbeatError as error:
        return Found([], 1, False, str(error))
    rows = tx.rows(query_name, skipped=(number - 1) * ROWS_A_PAGE, most=ROWS_A_PAGE + 1, **scope, **parameters)
    return Found(rows[:ROWS_A_PAGE], number, len(rows) > ROWS_A_PAGE)


def _scope(tx: Transaction, text: str) -> dict[str, str | None]:
    if "\0" in text:
        raise OffbeatError("no series has a NUL in its name")
    if "{" not in text:
        return {"words": text, "metric": None, "ids": None}
    selector, ids = parse_selector(text), None
    # Patterns are judged here and not by Postgres, so that they mean what they do in a rule or a silence.
    for matcher in sorted(selector.matchers, key=lambda matcher: _exactly(matcher) is None):
        if (matcher.label, _exactly(matcher)) != (METRIC_LABEL, selector.metric or False):
            ids = _narrowed(tx, selector.metric, ids, matcher)
    return {"words": "", "metric": selector.metric, "ids": ids}


def _exactly(matcher: Matcher) -> str | None:
    return matcher.wanted if isinstance(matcher.wanted, str) and not matcher.negated else None


def _narrowed(tx: Transaction, metric: str | None, ids: str | None, matcher: Matcher) -> str:
    """Ids travel as an array's text, which for 100,000 is several times as fast as a list."""
    found = tx.row("page_label_texts", label=matcher.label, metric=metric, ids=ids, exactly=_exactly(matcher))
    accepted = set(filter(matcher.accepts, set(found.texts)))
    kept = [series_id for series_id, text in zip(found.ids, found.texts, strict=True) if text in accepted]
    return f"{{{str(kept)[1:-1]}}}"
