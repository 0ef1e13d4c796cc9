"""File names for series, whose metrics and labels may hold any text."""

import re
from collections.abc import Iterable
from pathlib import Path

from offbeat.ingest.files.tables import STANDARD_INPUT

_ENDINGS = r"(?i)(?:\.(?:csv|tsv|tab|txt|dat|json|jsonl|ndjson|parquet|pq|xlsx|xlsm|xlsb|xls|ods))?(?:\.gz)?$"
_MOST_BYTES = 180  # File systems take 255, and a number and an ending may follow.


def file_stem(path: Path) -> str:
    """
    >>> file_stem(Path("data/cpu.v2.CSV.gz"))
    'cpu.v2'
    """
    return "stdin" if str(path) == STANDARD_INPUT else re.sub(_ENDINGS, "", path.name) or path.name


def distinct_file_names(stem: str, series: Iterable[tuple[str, dict[str, str]]]) -> list[str]:
    """One name for each metric and labels, distinct even where case doesn't count.

    >>> distinct_file_names("shop", [("shop", {"path": "/a"}), ("shop", {"path": "/A"}), ("visits", {})])
    ['shop.path=_a', 'shop.path=_A.2', 'shop.visits']
    """
    names: dict[str, str] = {}
    for metric, labels in series:
        parts = [*dict.fromkeys([stem, metric]), *(f"{name}={text}" for name, text in sorted(labels.items()))]
        safe = ".".join(re.sub(r"[^\w=-]+", "_", part) for part in parts if part)
        name = base = safe.encode()[:_MOST_BYTES].decode(errors="ignore")
        copies = 1
        while name.casefold() in names:
            copies += 1
            name = f"{base}.{copies}"
        names[name.casefold()] = name
    return list(names.values())
