"""The job that pulls from sources."""

from offbeat.worker.jobs import Job
from offbeat.worker.sources.pollers import Pollers
from offbeat.worker.worker import Worker


def jobs(worker: Worker) -> list[Job]:
    pollers = Pollers(worker)
    return [Job("sources", 1, pollers.run, pollers.close)]
