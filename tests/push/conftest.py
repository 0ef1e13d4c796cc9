import pytest
from fastapi.testclient import TestClient

from offbeat.web.app import create_app
from tests.push.wire import sent_points


@pytest.fixture
def client(service):
    with TestClient(create_app(service.engine, service.settings), base_url="http://localhost:8470") as client:
        yield client


@pytest.fixture
def stored(service):
    """Scores what waits, and reads it back."""

    def read():
        service.score()
        return sent_points(service)

    return read
