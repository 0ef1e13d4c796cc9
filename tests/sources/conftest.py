import pytest

from offbeat.cli.main import main
from tests.sources.shop import Pulling, Shop


@pytest.fixture
def shop(empty_database_url):
    shop = Shop(empty_database_url)
    yield shop
    shop.connection.close()


@pytest.fixture
def pulling(service):
    return Pulling(service)


@pytest.fixture
def offbeat(capfdbinary):
    """Runs a command in this process, and gives its exit code or message, its output, and its errors."""

    def run(*words):
        with pytest.raises(SystemExit) as ended:
            main(list(map(str, words)))
        return ended.value.code, *(stream.decode() for stream in capfdbinary.readouterr())

    return run
