"""File names for series, whose metrics and labels may hold any text."""

import re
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


def has_file_ending(name: str) -> bool:
    return re.sub(_ENDINGS, "", name) != name


class FileNamer:
    """Gives each series a name that is distinct even where case doesn't count.

    >>> namer = FileNamer("shop")
    >>> namer.name("shop", {"path": "/a"}), namer.name("shop", {"path": "/A"}), namer.name("visits", {})
    ('shop.path=_a', 'shop.path=_A.2', 'shop.visits')
    """

    def __init__(self, stem: str = "") -> None:
        self._stem = stem
        self._taken: set[str] = set()

    def name(self, metric: str, labels: dict[str, str]) -> str:
        parts = [*dict.fromkeys([self._stem, metric]), *(f"{key}={text}" for key, text in sorted(labels.items()))]
        safe = ".".join(re.sub(r"[^\w=-]+", "_", part) for part in parts if part)
        name = base = safe.encode()[:_MOST_BYTES].decode(errors="ignore")
        copies = 1
        while name.casefold() in self._taken:
            copies += 1
            name = f"{base}.{copies}"
        self._taken.add(name.casefold())
        return name
