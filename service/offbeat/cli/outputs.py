"""A folder of result files, one a series, that never overwrites an input or another result."""

from collections.abc import Sequence
from pathlib import Path

import polars as pl

from offbeat.cli.inputs import is_selector
from offbeat.errors import OffbeatError
from offbeat.ingest.files import file_stem


class OutputFolder:
    def __init__(self, folder: Path, inputs: Sequence[str]) -> None:
        """Refuses, before any work is done, two files that would write the same result."""
        self.folder = folder
        files = [Path(text) for text in inputs if not is_selector(text)]
        stems: dict[str, Path] = {}
        for path in files:
            if (other := stems.setdefault(file_stem(path).casefold(), path)) is not path:
                raise OffbeatError(f"{other} and {path} would both write {folder / file_stem(path)}.csv: rename one")
        self._inputs = {identity for path in files if (identity := _identity(path))}
        self._writers: dict[str, str] = {}
        try:
            folder.mkdir(parents=True, exist_ok=True)
        except OSError as error:
            raise OffbeatError(f"--out {folder} cannot be made a folder: {error.strerror}") from error

    def claim(self, name: str, source: str) -> Path:
        """Where the series of that name, from the input `source`, is to be written."""
        path = self.folder / f"{name}.csv"
        self.refuse_input(path)
        if name.casefold() in self._writers:
            raise OffbeatError(f"{self._writers[name.casefold()]} and {source} would both write {path}")
        self._writers[name.casefold()] = source
        return path

    def refuse_input(self, path: Path) -> None:
        if _identity(path) in self._inputs:
            raise OffbeatError(f"{path} is an input, and would be overwritten: choose another --out")


def write_csv(path: Path, table: pl.DataFrame) -> None:
    """Numbers read back exactly, and NaN is an empty cell."""
    try:
        with path.open("wb") as file:
            table.fill_nan(None).write_csv(file)
    except OSError as error:
        raise OffbeatError(f"cannot write {path}: {error.strerror or error}") from error


def _identity(path: Path) -> tuple[int, int] | None:
    """The same for a file under any of its names."""
    try:
        status = path.stat()
    except OSError:
        return None
    return status.st_dev, status.st_ino
