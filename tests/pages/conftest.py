import pytest
from fastapi.testclient import TestClient

from offbeat.web.app import create_app


@pytest.fixture
def site(service):
    with TestClient(create_app(service.engine, service.settings), base_url="http://localhost") as client:
        yield client
