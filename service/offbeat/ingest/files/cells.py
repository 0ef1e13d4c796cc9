"""What cells and columns look like, before anything is known about their purpose."""

import re
import unicodedata
from typing import Literal

import polars as pl

# How programs and people write "no value". NaN is not among them: it is a value, if an unusable one.
BLANK = r"(?i)^(?:|n/?a|n\.a\.|null|none|nil|nat|<na>|missing|\\N|[-–—.?:]+|#[a-z/0_]+[!?]?)$"

_MONTH = "jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec"
DATE = (
    r"(?i)^(?:[a-z]{3,9},?\s+)?(?:\d{1,4}[-/.年]\s?\d{1,2}[-/.月]\s?\d{1,4}(?:$|[^\d.,]|[.,] )|\d{8}T\d|"
    r"\d{4}[-/]\d\d?$|\d\d?[-/]\d{4}$|\d{4}[- ]?[qwm]\d\d?$|q\d[- /]?\d{4}$|"
    rf"(?:\d{{1,4}}(?:st|nd|rd|th)?[-/. ]*)?(?:{_MONTH})[a-z]*[-/., ]+\d)"
)
CLOCK = r"(?i)^\d{1,2}:\d\d(?::\d\d(?:[.,]\d+)?)?\s*(?:[ap]m)?$"
NUMBER = r"(?i)^[-+−($€£¥₹ ]*(?:[.,]?\d[\d.,'’\s]*(?:e[-+]?\d+)?[-%$€£¥₹) ]*|nan|inf|infinity|true|false|on|off)$"  # noqa: RUF001
_SAMPLE_ROWS = 40

Kind = Literal["date", "clock", "number", "text", "empty"]


def is_blank(cell: str) -> bool:
    return re.match(BLANK, cell.strip()) is not None


def is_figure(cell: str) -> bool:
    """
    >>> [is_figure(cell) for cell in ("1.234,5", "31 Jan 2024", "08:15", "p99", "2xx")]
    [True, True, True, False, False]
    """
    return any(re.match(pattern, cell.strip()) for pattern in (NUMBER, DATE, CLOCK))


def sample_cells(column: pl.Series) -> list[str]:
    cells = column.drop_nulls()
    spread = cells.gather_every(len(cells) // _SAMPLE_ROWS + 1).to_list()
    return [str(cell).strip() for cell in spread if not is_blank(str(cell))]


def kind_of(column: pl.Series) -> Kind:
    if column.dtype in (pl.Datetime, pl.Date):
        return "date"
    sample = sample_cells(column)
    if not sample:
        return "empty"
    patterns: dict[Kind, str] = {"date": DATE, "clock": CLOCK, "number": NUMBER}
    for kind, pattern in patterns.items():
        # 10.0.0.1 and 1.234.567 have the shape of a date with dots, and the first that of a number too.
        fitting = [cell for cell in sample if re.match(pattern, cell) and not _misleads(cell, kind)]
        if 2 * len(fitting) >= len(sample):
            return kind
    return "text"


def _misleads(cell: str, kind: Kind) -> bool:
    if kind == "date":
        return re.fullmatch(r"\d\.\d+\.\d|\d+\.\d+\.(?:\d{3}|\d+\.\d+)", cell) is not None
    return cell.count(".") > 1 and re.search(r"\.\d{1,2}(?:\.|$)", cell) is not None


def column_name(written: str) -> str:
    """The same name however it is spelled, and one that a selector can hold.

    >>> column_name(" Response Time (ms)")
    'response_time_ms'
    """
    letters = unicodedata.normalize("NFKC", written).lower()
    kept = "".join(letter if letter in "_:" or unicodedata.category(letter)[0] in "LMN" else " " for letter in letters)
    return "_".join(kept.split())


def tidied(cells: pl.Series) -> pl.Series:
    """Cells as plain text, with null for every way of leaving one blank."""
    text = cells.cast(pl.String).str.normalize("NFKC").str.strip_chars()
    return text.set(text.str.contains(BLANK).fill_null(False), None)


def quoted(cell: object) -> str:
    """A cell as a one-line message can show it."""
    text = str(cell)
    return repr(text if len(text) <= 40 else f"{text[:40]}…")
