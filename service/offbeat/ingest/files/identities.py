"""The metric and labels that a row's cells stand for."""

import json
import unicodedata
from contextlib import suppress
from functools import cache

from offbeat.errors import OffbeatError
from offbeat.ingest.files.cells import quoted
from offbeat.ingest.files.columns import Layout
from offbeat.ingest.files.records import Tally


class Identities:
    """One for a file. `of` takes the cells of the layout's keys and a value column, and remembers its answers."""

    def __init__(self, layout: Layout, stem: str, metric: str | None, tally: Tally) -> None:
        self._layout, self._stem, self._metric, self._tally = layout, stem, metric, tally
        self._spellings: dict[str, dict[str, str]] = {name: {} for name in (layout.metric, *layout.by) if name}
        self.of = cache(self._identify)

    def _identify(self, key: tuple[object, ...], column: str) -> tuple[str, dict[str, str]]:
        layout = self._layout
        cells = dict(zip(layout.keys, map(_label_text, key), strict=True))
        self._notice_lookalikes(cells)
        labels = _parse_labels(cells.get(layout.labels or "", "")) | {name: cells[name] for name in layout.by}
        metric = cells.get(layout.metric or "", "")
        if layout.labels and metric.startswith('"'):  # As an export writes a name that could be mistaken.
            with suppress(ValueError):
                metric = _storable(json.loads(metric))
        own_name = "_".join(filter(None, [metric, column if len(layout.values) > 1 else ""]))
        if self._metric and own_name:
            labels["series"] = own_name
        # As in Prometheus, an empty label is no label.
        return self._metric or own_name or self._stem, {name: text for name, text in labels.items() if text}

    def _notice_lookalikes(self, cells: dict[str, str]) -> None:
        """`web` and `WEB.` stay two series, but that is likely a slip. One example for a column is enough."""
        for name, seen in list(self._spellings.items()):
            text = cells[name]
            first = seen.setdefault(unicodedata.normalize("NFKC", text).casefold().rstrip("."), text)
            if first != text:
                del self._spellings[name]
                self._tally.say(f"Kept {quoted(first)} and {quoted(text)} in the column {name} as separate series")


def _label_text(cell: object) -> str:
    """An accent typed in two ways should not make two series."""
    return "" if cell is None else _storable(unicodedata.normalize("NFC", str(cell))).strip()


def _storable(text: str) -> str:
    """Postgres can hold no NUL, nor the half of a character that a JSON escape can stand for."""
    return text.replace("\0", "").encode(errors="replace").decode()


def _parse_labels(text: str) -> dict[str, str]:
    try:
        labels = json.loads(text or "{}")
    except ValueError:
        labels = None
    if not isinstance(labels, dict):
        raise OffbeatError(f"the labels {quoted(text)} are not a JSON object")
    return {
        _storable(name): _storable(item) if isinstance(item, str) else json.dumps(item)
        for name, item in labels.items()
        if item is not None
    }
