"""Reading out stored points, however many, in pieces of a bounded size."""

from collections.abc import Iterator, Sequence

import numpy as np
from sqlalchemy import Engine

from offbeat.runs import runs
from offbeat.store.binary import Records
from offbeat.store.database import transaction
from offbeat.store.points import read_points, read_samples
from offbeat.units import DAY

POINTS_A_PIECE = 100_000
_SERIES_A_PAGE = 200


def stream_points(
    engine: Engine, series_ids: Sequence[int], since: int, until: int, *, with_results: bool
) -> Iterator[Records]:
    """SAMPLE or POINT records, by series and time, both ends included. `series_ids` must rise.

    No transaction stays open between pieces, so a slow reader holds nothing up.
    """
    for first in range(0, len(series_ids), _SERIES_A_PAGE):
        with transaction(engine) as tx:
            page = list(series_ids[first : first + _SERIES_A_PAGE])
            days = np.array(tx.rows("count_points_by_day", ids=page, since=since, until=until), np.int64).reshape(-1, 3)
        for piece in runs(days[:, 2].cumsum() // POINTS_A_PIECE):
            stretches = [days[piece][run] for run in runs(days[piece, 0])]
            ids = [int(own[0, 0]) for own in stretches]
            starts = [max(int(own[0, 1]), since) for own in stretches]
            ends = [min(int(own[-1, 1]) + DAY - 1, until) for own in stretches]
            with transaction(engine) as tx:
                if with_results:
                    points = np.concatenate([read_points(tx, *own) for own in zip(ids, starts, ends, strict=True)])
                else:
                    points = read_samples(tx, ids, starts, ends)
            if len(points):
                yield points
