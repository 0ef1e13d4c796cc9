import pytest

from offbeat.worker import erasing
from offbeat.worker.schedule import run_through
from tests.support.command import offbeat


@pytest.fixture
def erase(service):
    """One round of the worker's deleting jobs."""
    return lambda: run_through(erasing.jobs(service.worker))


@pytest.fixture
def delete(service, monkeypatch):
    """The command. The test's worker gives its shards up meanwhile, but keeps all that it has in memory."""

    def run(*words):
        for name, value in service.variables.items():
            monkeypatch.setenv(name, value)
        held = service.sql("SELECT worker_id, epoch, shard FROM offbeat.shards")
        service.sql("UPDATE offbeat.shards SET worker_id = NULL")
        ended = offbeat("delete", *words)
        if held[0].worker_id:
            service.connection.cursor().executemany(
                "UPDATE offbeat.shards SET worker_id = %s, epoch = %s WHERE shard = %s", held
            )
        return ended

    return run
