"""One reader for every command that takes a file: CSV and its kin, JSON, Parquet and spreadsheets, long or wide."""

from offbeat.ingest.files.names import FileNamer, file_stem, has_file_ending
from offbeat.ingest.files.reading import read_file, stream_file
from offbeat.ingest.files.records import FileOptions, NamedSeries, NoValuesError, Piece, Tally

__all__ = [
    "FileNamer",
    "FileOptions",
    "NamedSeries",
    "NoValuesError",
    "Piece",
    "Tally",
    "file_stem",
    "has_file_ending",
    "read_file",
    "stream_file",
]
