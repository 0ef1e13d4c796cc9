"""The jobs that raise incidents from something other than a series' own band, or judge them."""

from functools import partial

from offbeat.worker.jobs import Job
from offbeat.worker.signals.no_data import SilenceWatch
from offbeat.worker.signals.peers import check_peers
from offbeat.worker.signals.pulled_rhythms import PulledRhythms
from offbeat.worker.signals.ranks import rank_new_incidents
from offbeat.worker.worker import Worker


def jobs(worker: Worker) -> list[Job]:
    return [
        Job("pulled rhythms", 3, PulledRhythms(worker).learn),
        Job("no data", 3, SilenceWatch(worker).check),
        Job("peers", 15, partial(check_peers, worker)),
        Job("ranks", 15, partial(rank_new_incidents, worker)),
    ]
