"""Stored series by selector, for the commands that work on many of them."""

from collections.abc import Iterator

import numpy as np
from numpy.typing import NDArray
from sqlalchemy import Engine

from offbeat.errors import OffbeatError
from offbeat.selectors import Selector
from offbeat.settings import Settings
from offbeat.store.database import transaction
from offbeat.store.points import read_samples
from offbeat.store.records import columns_of
from offbeat.store.series import Series, read_series
from offbeat.units import FAR_FUTURE, FAR_PAST

SERIES_A_PAGE = 1000


def pages_of(engine: Engine, selector: Selector, *, with_derived: bool = False) -> Iterator[list[Series]]:
    """The series that match, in order of id. No page is empty, and no transaction is open between two."""
    after, chosen = 0, list[Series]()
    while True:
        with transaction(engine) as tx:
            place = {"after": after, "metric": selector.metric, "with_derived": with_derived, "most": SERIES_A_PAGE}
            page = list(read_series(tx, [row.id for row in tx.rows("list_series_named", **place)]).values())
        chosen += [
            series
            for series in page
            if (series.is_selected_by(selector) if with_derived else selector.matches(series.metric, series.labels))
        ]
        is_last = len(page) < SERIES_A_PAGE
        if chosen and (is_last or len(chosen) > SERIES_A_PAGE // 2):
            yield chosen
            chosen = []
        if is_last:
            return
        after = page[-1].id


def read_selected(
    engine: Engine, selector: Selector
) -> Iterator[tuple[str, dict[str, str], NDArray[np.int64], NDArray[np.float64]]]:
    """The metric, labels, times and values of each series that matches and has samples."""
    for page in pages_of(engine, selector):
        for series in page:
            with transaction(engine) as tx:
                samples = read_samples(tx, [series.id], [FAR_PAST], [FAR_FUTURE])
            if len(samples):
                yield series.metric, series.labels, *columns_of(samples)


def has_rules_in_force(engine: Engine, settings: Settings) -> bool:
    """With no worker running, a command does the scoring, and of everyone's samples. So it needs the worker's rules."""
    with transaction(engine) as tx:
        in_force = tx.row("read_rules_in_force")
    return not in_force or bool(in_force.rules_digest == settings.rules_digest)


def require_rules_in_force(engine: Engine, settings: Settings) -> None:
    if not has_rules_in_force(engine, settings):
        raise OffbeatError(
            "the worker's rules differ from those that this command was given: give it the same settings,"
            " or if you have changed the rules, start the worker first"
        )
