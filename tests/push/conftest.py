import pytest
from fastapi.testclient import TestClient

from offbeat.web.app import create_app


@pytest.fixture
def client(service):
    with TestClient(create_app(service.engine, service.settings), base_url="http://localhost:8470") as client:
        yield client
