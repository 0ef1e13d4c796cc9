"""Loading the demo's history, and streaming its present."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager, suppress

import numpy as np
from sqlalchemy import Engine

from offbeat.demo.signals import LIVE_OUTAGE, SIGNALS
from offbeat.ingest.batch import STALE_BITS, Batch, series_key
from offbeat.repeating import repeating
from offbeat.settings import Settings
from offbeat.store.database import DATABASE_ERRORS, explain, is_outage, transaction
from offbeat.store.directory import Directory
from offbeat.store.inbox import submit
from offbeat.units import FAR_PAST, SECOND

log = logging.getLogger(__name__)


@contextmanager
def streaming(engine: Engine, settings: Settings) -> Iterator[None]:
    directory = Directory(settings)
    started = _load_history(engine, directory)
    log.info("the demo series are loaded; demo_checkouts will drop in %d s", LIVE_OUTAGE.start // SECOND)
    sent_until = started

    def stream_demo() -> None:
        nonlocal sent_until
        try:
            sent_until = _send_since(engine, directory, sent_until, started)
        except DATABASE_ERRORS as error:
            if not is_outage(error):  # The worker tells of that.
                log.warning("the demo could not stream: %s", explain(error))

    try:
        with repeating(stream_demo, 1):
            yield
    finally:
        with suppress(*DATABASE_ERRORS):
            _end_series(engine, directory)


def _load_history(engine: Engine, directory: Directory) -> int:
    with transaction(engine) as tx:
        now = tx.now
        for signal in SIGNALS:
            stored_until = tx.row("read_last_time", key=series_key(signal.metric, signal.labels).decode()).time
            samples = signal.between(max(stored_until or FAR_PAST, signal.history_starts(now)), now, now)
            submit(tx, directory, Batch.of_series(signal.metric, signal.labels, *samples), is_history=True)
        submit(tx, directory, _carbon_dioxide(), is_history=True)
    return now


def _end_series(engine: Engine, directory: Directory) -> None:
    """Or `offbeat up` would find them silent, and the user's first real alert would be about the demo."""
    marker = np.array([STALE_BITS], np.int64).view(np.float64)
    with transaction(engine) as tx:
        now = np.array([tx.now], np.int64)
        for signal in SIGNALS:
            submit(tx, directory, Batch.of_series(signal.metric, signal.labels, now, marker), is_history=False)


def _carbon_dioxide() -> Batch:
    """Weekly CO2 at Mauna Loa, 1958 to 2001, measured by C. D. Keeling and T. P. Whorf, as statsmodels ships it."""
    from statsmodels.datasets import co2

    ppm = co2.load_pandas().data["co2"].dropna()
    times = ppm.index.as_unit("us").to_numpy().astype(np.int64)
    return Batch.of_series("demo_co2_ppm", {"site": "Mauna Loa"}, times, ppm.to_numpy(float))


def _send_since(engine: Engine, directory: Directory, sent_until: int, started: int) -> int:
    with transaction(engine) as tx:
        now = tx.now
        for signal in SIGNALS:
            samples = signal.between(sent_until, now, started)
            submit(tx, directory, Batch.of_series(signal.metric, signal.labels, *samples), is_history=False)
    return now
