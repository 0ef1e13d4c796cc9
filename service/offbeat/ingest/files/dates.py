"""Reads calendar dates in their many spellings. A file has few distinct ones, so plain Python is fast enough."""

import re
from collections.abc import Iterable
from datetime import date, datetime

from offbeat.errors import OffbeatError
from offbeat.ingest.files.cells import quoted

_PATTERNS = (
    *("%Y %m %d", "%Y %m", "%m %Y", "%Y m %m", "%G w %V %u", "%Y"),
    *("%d %b %Y", "%b %d %Y", "%Y %b %d", "%b %Y", "%Y %b", "%d %b %y", "%b %d %y", "%b %y"),
)
_ORDERS = {"day-first": "%d %m", "month-first": "%m %d"}
_LAST_SHORT_YEAR = 2039  # Samples lie in the past: Jan-49 is 1949.
_YEAR_LAST = re.compile(r"(\d\d?) (\d\d?) (\d\d|\d{4})")


def needs_order(written: str) -> bool:
    return _YEAR_LAST.fullmatch(_words(written)) is not None


def parse_date(written: str, order: str | None) -> date | None:
    """
    >>> [str(parse_date(text, "day-first")) for text in ("3.2.24", "Sat, February 3rd 2024", "2024-Q2", "2024-W05")]
    ['2024-02-03', '2024-02-03', '2024-04-01', '2024-01-29']
    """
    words = _words(written)
    if year_last := _YEAR_LAST.fullmatch(words):
        return _first_fit(words, [f"{_ORDERS[order]} {'%Y' if len(year_last[3]) == 4 else '%y'}"] if order else [])
    if re.fullmatch(r"\d{8}", words):
        return _first_fit(words, ["%Y%m%d"])
    words = re.sub(r"\bq ([1-4])\b", lambda quarter: str(3 * int(quarter[1]) - 2), words)
    return _first_fit(re.sub(r"\bw \d\d?$", r"\g<0> 1", words), _PATTERNS)


def find_order(batches: Iterable[Iterable[str]]) -> str:
    """Day or month first, by the first batch of dates that holds one which can be read in only one way."""
    example = ""
    for batch in batches:
        dates = [written for written in batch if needs_order(written)]
        if not dates:
            continue
        example = example or dates[0]
        readings = {order: [day for text in dates if (day := parse_date(text, order))] for order in _ORDERS}
        # Nobody writes the month first with dots, so day-first wins that tie.
        best = max(readings, key=lambda order: len(readings[order]))
        _refuse_year_first(dates, readings[best])
        if "." in example or len(readings["day-first"]) != len(readings["month-first"]):
            return best
        for order, days in readings.items():  # Nobody records only the first twelve days of every January.
            if len(days) > 12 and all(day.day == 1 for day in days):
                return order
    raise OffbeatError(f"{quoted(example)} could have the day or the month first: say --day-first or --month-first")


def _refuse_year_first(dates: list[str], year_last: list[date]) -> None:
    """24-01-30 and 24-01-31 are more likely a day apart than a year."""
    year_first = [day for written in dates if (day := _first_fit(_words(written), ["%y %m %d"]))]
    if len(year_first) < len(dates):
        return
    if len(year_last) < len(dates) or max(year_first) - min(year_first) < max(year_last) - min(year_last):
        raise OffbeatError(
            f"{quoted(dates[0])} could have the year first or last: "
            "say --day-first, --month-first, or a --time-format such as %y-%m-%d"
        )


def _words(written: str) -> str:
    text = re.sub(r"^(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*|(?<=\d)(?:st|nd|rd|th)\b", "", written.lower())
    return " ".join(word if word.isdigit() else word[:3] for word in re.findall(r"\d+|[^\W\d_年月日]+", text))


def _first_fit(words: str, patterns: Iterable[str]) -> date | None:
    for pattern in patterns:
        try:
            day = datetime.strptime(words, pattern).date()  # noqa: DTZ007
        except ValueError:
            continue
        return day.replace(year=day.year - 100) if "%y" in pattern and day.year > _LAST_SHORT_YEAR else day
    return None
