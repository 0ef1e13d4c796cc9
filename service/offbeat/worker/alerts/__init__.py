"""The jobs that tell people."""

import logging

from offbeat.errors import OffbeatError
from offbeat.worker.alerts import heartbeat
from offbeat.worker.alerts.sender import Sender
from offbeat.worker.jobs import Job
from offbeat.worker.worker import Worker

_SENDER_SHARD = 0  # Whoever holds it delivers for all.

log = logging.getLogger(__name__)


def jobs(worker: Worker) -> list[Job]:
    sender, is_passing = Sender(worker.engine), worker.kind != "resident"

    def deliver() -> bool:
        if (epoch := worker.leases.get(_SENDER_SHARD)) is None:
            return False
        has_more = sender.start_round(worker.settings, {_SENDER_SHARD: epoch}, hurried=is_passing)
        if is_passing:
            sender.finish_round()
        return has_more and not is_passing  # A tick can't wake a job that is running.

    def call_heartbeat() -> None:
        if (url := worker.settings.heartbeat_url) and _SENDER_SHARD in worker.leases:
            try:
                heartbeat.call_heartbeat_url(worker.engine, url)
            except OffbeatError as error:
                log.warning("no heartbeat: %s", error)

    return [Job("deliver", 1, deliver, sender.close), Job("heartbeat URL", heartbeat.EVERY_SECONDS, call_heartbeat)]
