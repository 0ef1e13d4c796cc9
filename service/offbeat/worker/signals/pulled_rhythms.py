"""Giving a source's series the rhythm of their history, so that a gap is noticed from the first day."""

import numpy as np

from offbeat.detect.arrival_rhythm import longest_waits, rhythms_of
from offbeat.store.database import transaction
from offbeat.store.points import read_latest_samples
from offbeat.worker.worker import Worker

_SAMPLES_A_SERIES = 400  # Of hours, enough for two weekends.
_SERIES_A_READ = 500
_STILL_NEWS_WAITS = 2  # A series that has been silent for longer had stopped before anyone watched it.


class PulledRhythms:
    """Only for sources with a step: a bucket arrives when it closes, but nothing tells when a raw row was written."""

    def __init__(self, worker: Worker) -> None:
        self._worker = worker
        self._done: dict[str, object] = {}

    def learn(self) -> None:
        worker, held = self._worker, self._worker.leases
        steps = {source.name: source.step.micros for source in worker.settings.sources if source.step}
        if not steps:
            return
        with transaction(worker.engine) as tx:
            backfilled = tx.rows("list_backfilled_sources")
        for name, history_until in backfilled:
            if name not in steps or self._done.get(name) == (history_until, held):
                continue
            with worker.fleet.lock, transaction(worker.engine) as tx:
                worker.rhythms.follow(tx, worker.leases)
                members = tx.rows("list_pulled_series", source=name, shards=list(held))
                ids = worker.rhythms.without_rhythm(np.array([member.id for member in members], np.int64)).tolist()
            if not any(member.is_behind for member in members):
                for start in range(0, len(ids), _SERIES_A_READ):
                    self._learn_from_history(ids[start : start + _SERIES_A_READ], steps[name])
                self._done[name] = history_until, held

    def _learn_from_history(self, series_ids: list[int], step: int) -> None:
        worker, held = self._worker, self._worker.leases
        with transaction(worker.engine) as tx:
            now = tx.now
            samples = read_latest_samples(tx, series_ids, _SAMPLES_A_SERIES)
        ids, places = np.unique(samples["series_id"], return_inverse=True)
        rhythms = rhythms_of(len(ids), places, samples["time"], np.minimum(samples["time"] + step, now))
        is_current = (now - rhythms["last_arrival"]) // _STILL_NEWS_WAITS <= longest_waits(rhythms)
        with worker.fleet.lock:
            if worker.leases == held:
                worker.rhythms.adopt(ids[is_current], rhythms[is_current])
