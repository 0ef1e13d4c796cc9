"""The jobs that keep forecasts."""

from offbeat.worker.jobs import Job
from offbeat.worker.worker import Worker


def jobs(worker: Worker) -> list[Job]:
    return []
