import pytest
from fastapi.testclient import TestClient

from offbeat.cli.main import main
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


@pytest.fixture
def command(service, monkeypatch, capsys):
    """Runs a command in this process, and returns its exit code or error line, and its output."""

    def run(*words):
        for name, value in service.variables.items():
            monkeypatch.setenv(name, value)
        with pytest.raises(SystemExit) as stop:
            main([str(word) for word in words])
        return stop.value.code or 0, capsys.readouterr().out

    return run
