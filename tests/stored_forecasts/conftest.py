import pytest

from offbeat.worker import forecasts
from offbeat.worker.schedule import run_through


@pytest.fixture
def work(service):
    """One round of a worker that keeps running between rounds."""
    jobs = forecasts.jobs(service.worker)

    def work():
        service.score()
        run_through(jobs)
        service.deliver()

    return work
