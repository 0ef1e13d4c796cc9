"""The jobs that tell people."""

from offbeat.worker.alerts.sender import Sender
from offbeat.worker.jobs import Job
from offbeat.worker.worker import Worker

_SENDER_SHARD = 0  # Whoever holds it delivers for all.


def jobs(worker: Worker) -> list[Job]:
    sender = Sender(worker.engine)

    def deliver() -> None:
        if (epoch := worker.leases.get(_SENDER_SHARD)) is not None:
            sender.start_round(worker.settings, {_SENDER_SHARD: epoch})
            if worker.kind != "resident":
                sender.finish_round()

    return [Job("deliver", 1, deliver, sender.close)]
