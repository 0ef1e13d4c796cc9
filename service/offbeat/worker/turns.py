"""Sharing catch-up out: any number of processes may take turns at once, each on a series that it has claimed."""

import logging
import time

from sqlalchemy import Engine

from offbeat.settings import Settings
from offbeat.store.database import CONFLICTS, Transaction, create_engine, explain, transaction
from offbeat.store.leases import Leases, fence
from offbeat.worker.catch_up import take_turn
from offbeat.worker.faults import is_everyones

_SECONDS_A_STINT = 2

log = logging.getLogger(__name__)


def take_next_turn(engine: Engine, settings: Settings, leases: Leases | None = None) -> bool:
    """Whether a turn was to be had. A process without leases helps the workers that have the same rules as it has."""
    due = None
    try:
        with transaction(engine, snapshot=True) as tx:
            shards = _shards_to_help(tx, settings) if leases is None else list(leases)
            if not (due := tx.row("claim_catch_up", shards=shards)):
                return False
            if leases is not None:
                fence(tx, {due.shard: leases[due.shard]})
            take_turn(tx, settings, due.series_id)
    except CONFLICTS:
        pass  # Someone changed the series meanwhile. It is still due.
    except Exception as error:
        if not due or is_everyones(error):
            raise
        log.exception("series %d could not catch up", due.series_id)
        with transaction(engine) as tx:
            tx.run("fail_catch_up", series_id=due.series_id, error=explain(error))
    return True


def help_catch_up(settings: Settings) -> bool:
    """Take turns for a while, in any process that can reach the database. Returns whether there were any."""
    engine = create_engine(settings.database_url or "")
    try:
        ends_at = time.monotonic() + _SECONDS_A_STINT
        had_any = take_next_turn(engine, settings)
        while had_any and time.monotonic() < ends_at and take_next_turn(engine, settings):
            pass
        return had_any
    finally:
        engine.dispose()


def _shards_to_help(tx: Transaction, settings: Settings) -> list[int]:
    return [row.shard for row in tx.rows("list_shards_under_rules", rules_digest=settings.rules_digest)]
