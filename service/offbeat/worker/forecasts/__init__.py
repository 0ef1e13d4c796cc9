"""The job that keeps forecasts, and the warnings that follow from them."""

from offbeat.worker.forecasts.keeper import Keeper
from offbeat.worker.jobs import Job
from offbeat.worker.worker import Worker


def jobs(worker: Worker) -> list[Job]:
    return [Job("forecasts", 10, Keeper(worker).run)]
