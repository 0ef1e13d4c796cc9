"""Following up on verdicts: above all, a rank for the new incidents of each metric that has enough of them."""

from collections.abc import Sequence
from functools import partial
from itertools import groupby
from typing import Any

import numpy as np
from numpy.typing import NDArray

from offbeat.detect.ranking import FEWEST_OF_EACH, TRAITS, has_enough, rank_incidents
from offbeat.store.database import Transaction, transaction
from offbeat.worker.worker import Worker


def rank_new_incidents(worker: Worker) -> None:
    with transaction(worker.engine) as tx:
        tx.run("extend_real_verdicts", shards=list(worker.leases))
        for (metric,) in tx.rows("list_metrics_with_verdicts", fewest=FEWEST_OF_EACH):
            rank = partial(_rank, tx, metric, list(worker.leases))
            worker.quarantine.run_within(tx, "the incidents of {} are not ranked for now", metric, rank)


def _rank(tx: Transaction, metric: str, shards: list[int]) -> None:
    rows = tx.rows("read_incidents_to_rank", metric=metric, shards=shards)
    judged = [row for row in rows if row.is_real is not None]
    for series_id, group in groupby((row for row in rows if row.is_real is None), lambda row: row.series_id):
        new, own = list(group), [row for row in judged if row.series_id == series_id]
        teachers = own if has_enough(_verdicts(own)) else judged
        ranks = rank_incidents(_traits(teachers), _verdicts(teachers), _traits(new))
        tx.run("save_ranks", ids=[row.id for row in new], ranks=ranks.tolist())


def _verdicts(rows: Sequence[Any]) -> NDArray[np.bool_]:
    return np.array([row.is_real for row in rows], bool)


def _traits(rows: Sequence[Any]) -> NDArray[np.void]:
    return np.array([tuple(getattr(row, name) for name in TRAITS.names or ()) for row in rows], TRAITS)
