import pytest

from offbeat.ingest.files import FileOptions, read_file


@pytest.fixture
def read(tmp_path):
    """Saves text or bytes as data.csv, and reads that with the given options."""

    def save_and_read(content, **options):
        path = tmp_path / "data.csv"
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return read_file(path, FileOptions(**options))

    return save_and_read
