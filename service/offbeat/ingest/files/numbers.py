"""Reads numbers as they are written around the world, and refuses to guess what 1.234 means."""

from collections.abc import Callable, Iterable
from itertools import chain

import polars as pl

from offbeat.errors import OffbeatError
from offbeat.ingest.files.cells import quoted, tidied

_MARKS = {"point": ".", "comma": ","}
_EITHER_WAY = r"^[-+]?[1-9]\d{0,2}[.,]\d{3}$"
# With this many, a column of decimals would have shown one that ends in a zero, or kept the zeros on whole numbers.
_ENOUGH_TO_BE_THOUSANDS = 5


class NumberReader:
    """One for a file, since a file has one decimal mark. `everything` gives all of its value cells once more."""

    def __init__(self, decimal: str | None, separator: str | None, everything: Callable[[], Iterable[pl.Series]]):
        self._mark = _MARKS[decimal] if decimal else None
        # Semicolons are what a spreadsheet writes where the comma is the decimal mark.
        self._point_is_usual = separator != ";"
        self._everything = everything

    def read(self, columns: list[pl.Series]) -> list[pl.Series]:
        """Floats, with null for a cell that is blank or no number. One column may show the mark for the others."""
        plain = [self._plain(cells) for cells in columns]
        if self._mark is None and any(numbers is None for numbers in plain):
            text = _bare(pl.concat([cells for cells in columns if cells.dtype == pl.String]))
            if text.str.contains(r"\d[.,]|[.,]\d").any():
                self._mark = self._find_mark(text)
                return self.read(columns)
        mark = self._mark or "."
        return [
            _parse(_bare(cells), mark) if numbers is None else numbers
            for cells, numbers in zip(columns, plain, strict=True)
        ]

    def _plain(self, cells: pl.Series) -> pl.Series | None:
        """The fast way, for a column with nothing but digits and decimal marks."""
        if cells.dtype != pl.String:
            return cells.cast(pl.Float64)
        if self._mark == "," or (self._mark is None and not self._point_is_usual):
            if cells.str.contains(".", literal=True).any():
                return None
            if self._mark:
                cells = cells.str.replace(",", ".", literal=True)
        numbers = cells.cast(pl.Float64, strict=False)
        return numbers if numbers.null_count() == cells.null_count() else None

    def _find_mark(self, first: pl.Series) -> str:
        doubtful, whole, example = 0, 0, ""
        for text in chain([first], map(_bare, self._everything())):
            with_point, with_comma = (_parse(text, mark).is_not_null() for mark in ".,")
            for_point, for_comma = (with_point & ~with_comma).sum(), (with_comma & ~with_point).sum()
            if for_point != for_comma:
                return "." if for_point > for_comma else ","
            either = text.filter(text.str.contains(_EITHER_WAY))
            example = example or next(iter(either), "")
            if text is not first:
                doubtful += either.n_unique()
                whole += int(text.str.contains(r"^[-+]?[1-9]\d{0,2}$").sum())
        if not example or ("." in example and self._point_is_usual):
            return "."
        if whole and doubtful >= _ENOUGH_TO_BE_THOUSANDS:
            return "," if "." in example else "."
        raise OffbeatError(
            f"{quoted(example)} could have a decimal mark or a thousands separator: "
            "say --decimal point or --decimal comma"
        )


def _bare(cells: pl.Series) -> pl.Series:
    """Without currency and percent signs, and with an accountant's brackets or trailing minus as a leading one."""
    text = (
        tidied(cells).str.to_lowercase().str.replace_many({"−": "-", "true": "1", "false": "0", "on": "1", "off": "0"})
    )
    return text.str.replace_all(r"\s*[%$€£¥₹]\s*", "").str.replace(r"^\((.+)\)$|^(\d.*)-$", "-$1$2")


def _parse(text: pl.Series, mark: str) -> pl.Series:
    """
    >>> _parse(pl.Series(["1.234,5", "1 234", "12.5", "-inf"]), ",").to_list()
    [1234.5, 1234.0, None, -inf]
    """
    grouping = f"[{',' if mark == '.' else '.'} '’]"  # noqa: RUF001
    grouped = rf"[1-9]\d{{0,2}}(?:{grouping}\d{{3}})+|[1-9]\d?(?:,\d\d)+,\d{{3}}"  # The second as in India.
    well_formed = text.str.contains(rf"^[-+]?(?:(?:\d*|{grouped})(?:[{mark}]\d*)?(?:e[-+]?\d+)?|[a-z]+)$")
    plain = text.str.replace_all(grouping, "").str.replace(",", ".", literal=True)
    return plain.set(~well_formed.fill_null(False), None).cast(pl.Float64, strict=False)
