import pytest
from fastapi.testclient import TestClient

from offbeat.web.app import create_app
from tests.alerts.desk import Desk


@pytest.fixture
def desk(service):
    desk = Desk(service)
    yield desk
    desk.sender.close()


@pytest.fixture
def api(service):
    with TestClient(create_app(service.engine, service.settings), base_url="http://localhost") as client:
        yield client
