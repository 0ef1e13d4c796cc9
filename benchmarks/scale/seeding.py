"""A database as a mature fleet leaves it, less the history that a short run would never read.

Series `id` is a copy of shape `id % count`. Each has its own turn to learn, to be checkpointed and to be folded.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from sqlalchemy import Engine

from benchmarks.scale.learned import AGE, Learned
from benchmarks.scale.shapes import Shapes
from offbeat.detect.model import PROFILE
from offbeat.detect.schedule import MAX_GRACE
from offbeat.detect.scoring import Rulebook, score
from offbeat.detect.summary import summarise
from offbeat.rules import Rule
from offbeat.settings import Settings
from offbeat.store.database import Transaction, transaction
from offbeat.store.models import save_checkpoints
from offbeat.store.packs import BLOCK_SERIES, FOLD_EVERY, append_points, fold_times, write_series_packs
from offbeat.store.records import SAMPLE, columns_of, with_results
from offbeat.store.summaries import encode_summaries
from offbeat.units import DAY, FAR_PAST, MINUTE
from offbeat.worker.fleet import FITS_AHEAD
from offbeat.worker.policies import basis_of
from offbeat.worker.restore import CHECKPOINT_EVERY, checkpoint_leads

METRICS_A_HOST = 100
FIT_EVERY = 2 * DAY

_SERIES_AT_ONCE = 100 * BLOCK_SERIES
# Names are of one width, which lets numpy build the writer's rows.
_CATALOGUE = """
INSERT INTO offbeat.series (metric, labels, status, status_detail, created_at, shard, digest, basis)
SELECT metric, labels, 'watching', NULL, now() - interval '30 days', offbeat.shard_of(metric, labels), digest, %(basis)s
FROM generate_series(0, %(count)s - 1) n, offbeat.split_key(jsonb_build_object(
    'host', 'host-' || to_char(n / 100, 'FM000000'), 'region', 'region-' || to_char(n / 100 %% 12, 'FM00')
)::text || chr(1) || 'node_metric_' || to_char(n %% 100, 'FM00'))
ORDER BY n
"""


class Seeded(NamedTuple):
    series: int
    shapes: Shapes
    last_minute: int


class _Recent(NamedTuple):
    """The shapes in each of their last minutes, through which some checkpoints reach and others don't."""

    models: NDArray[np.void]  # By minute and shape.
    points: NDArray[np.void]  # By shape and minute.


def seed(engine: Engine, series: int, shapes: Shapes, learned: list[Learned], minutes_to_run: int) -> Seeded:
    basis = basis_of(Settings().policy_for("", {}))
    with engine.begin() as connection:
        connection.exec_driver_sql(_CATALOGUE, {"count": series, "basis": basis})
    recent = _go_on(shapes, learned)
    now = int(recent.points["time"].max())
    for start in range(0, series + 1, _SERIES_AT_ONCE):
        ids = np.arange(max(start, 1), min(start + _SERIES_AT_ONCE, series + 1))
        checkpoint_ages = (recent.models["count"][-1, 0] + checkpoint_leads(ids)) % CHECKPOINT_EVERY
        models = recent.models.take((CHECKPOINT_EVERY - 1 - checkpoint_ages) * shapes.count + ids % shapes.count)
        _give_own_schedule(models, ids, now)
        will_learn = (models["fit_through"] != FAR_PAST) & (
            models["fit_applies"] < now + (minutes_to_run + 10) * MINUTE + FITS_AHEAD
        )
        # Not the first ones, which the worker would compact while it starts.
        will_compact = (ids > series // 25) & (ids <= series // 25 + series * minutes_to_run * MINUTE / DAY + 1)
        with transaction(engine) as tx:
            save_checkpoints(tx, ids.tolist(), [basis] * len(ids), models)
            _write_history(tx, ids[will_learn | will_compact], will_compact[will_learn | will_compact], learned)
            _write_recent(tx, ids, np.where(will_learn | will_compact, CHECKPOINT_EVERY, checkpoint_ages), recent)
    with engine.connect().execution_options(isolation_level="AUTOCOMMIT") as connection:
        connection.exec_driver_sql("VACUUM ANALYZE")
    return Seeded(series, shapes, now // MINUTE)


def _go_on(shapes: Shapes, learned: list[Learned]) -> _Recent:
    models, rows, rulebook = np.concatenate([one.model for one in learned]), np.arange(shapes.count), Rulebook()
    models["fit_through"], models["next_fit"] = FAR_PAST, models["last_time"] + DAY
    rule_ids, samples = np.full(shapes.count, rulebook.index(Rule())), np.zeros(shapes.count, SAMPLE)
    snapshots, points = [], []
    for minute in models["last_time"][0] // MINUTE + 1 + np.arange(CHECKPOINT_EVERY):
        samples["time"], samples["value"] = minute * MINUTE, shapes.at(minute)
        given = np.arange(shapes.count + 1), samples["time"], samples["value"], np.zeros(0, PROFILE), rows * 0 - 1
        points.append(with_results(samples, score(models, rows, rule_ids, rulebook, *given).results))
        snapshots.append(models.copy())
    return _Recent(np.stack(snapshots), np.stack(points, axis=1))


def _give_own_schedule(models: NDArray[np.void], ids: NDArray[np.int64], now: int) -> None:
    models["stagger"] = ids * (5**0.5 - 1) / 2 % 1
    models["next_fit"] = now + MINUTE + (models["stagger"] * FIT_EVERY).astype(np.int64)
    asked_at = models["next_fit"] - FIT_EVERY
    models["fit_through"] = np.where(asked_at + MAX_GRACE > now, asked_at, FAR_PAST)
    models["fit_since"], models["fit_applies"] = (asked_at - AGE) // DAY * DAY, asked_at + MAX_GRACE


def _write_history(tx: Transaction, ids: NDArray[np.int64], is_due: NDArray[np.bool_], learned: list[Learned]) -> None:
    """The first of the days in packs stays there where it `is_due` for compaction, and is a summary elsewhere."""
    for series_id, keeps_packs in zip(ids.tolist(), is_due.tolist(), strict=True):
        _, slots, points = learned[series_id % len(learned)]
        points = points.copy()
        points["series_id"] = series_id
        if not keeps_packs:
            is_first_day = points["time"] // DAY == points["time"][0] // DAY
            slots = np.concatenate([slots, summarise(*columns_of(points[is_first_day]))])
            points = points[~is_first_day]
        tx.copy("day_summaries", encode_summaries(series_id, slots))
        write_series_packs(tx, points)


def _write_recent(tx: Transaction, ids: NDArray[np.int64], counts: NDArray[np.int64], recent: _Recent) -> None:
    """At least each series' last `counts` points. Those since its block's last fold are in shared packs."""
    points = recent.points.take(ids % len(recent.points), axis=0)
    points["series_id"] = ids[:, None]
    now, ages = tx.now, np.arange(CHECKPOINT_EVERY)[::-1]
    unfolded = (now + FOLD_EVERY - fold_times(ids // BLOCK_SERIES, now)) // MINUTE + 1
    write_series_packs(tx, points[(ages < counts[:, None]) & (ages >= unfolded[:, None])])
    for age in reversed(range(unfolded.max())):
        append_points(tx, points[:, -1 - age].compress(age < unfolded))
