"""Fitting the profiles that models have asked for: ahead of time as a job, or in the tick when that came too late."""

import time
from typing import NamedTuple

from sqlalchemy import Engine

from offbeat.detect.learn import Fit, learn
from offbeat.rules import Rule
from offbeat.store.binary import Records
from offbeat.store.database import Transaction, transaction
from offbeat.store.models import save_profiles
from offbeat.store.points import read_slots_of
from offbeat.store.series import read_series
from offbeat.units import DAY, machine_now
from offbeat.worker.faults import Quarantine, is_everyones
from offbeat.worker.fleet import Fleet, Rows
from offbeat.worker.lessons import read_lessons_of

_FITS_AT_ONCE = 25
_SAMPLES_A_READ = 2_000_000  # A fit reads up to two days that have no summary yet.


class _Wanted(NamedTuple):
    row: int
    serial: int
    series_id: int
    since: int
    through: int
    step: int
    rule: Rule


def learn_next(engine: Engine, fleet: Fleet, quarantine: Quarantine) -> bool:
    """Whether a fit was wanted. One that gets lost here costs only time: it is run when it is needed."""
    with fleet.lock:
        wanted = {one.series_id: one for one in _describe(fleet, fleet.next_wanted_fits(machine_now(), _FITS_AT_ONCE))}

    def fit_some(ids: list[int]) -> None:
        with transaction(engine, snapshot=True) as tx:
            histories = _read_histories(tx, [wanted[series_id] for series_id in ids])
        fits = _fit(histories)
        with fleet.lock, transaction(engine) as tx:
            _hand_over(tx, fleet, fits)

    quarantine.run("series {} could not be fitted ahead of time", wanted, fit_some)
    return bool(wanted)


def learn_now(tx: Transaction, fleet: Fleet, rows: Rows, deadline: float) -> None:
    """For as many of the rows as fit before `deadline`, on the monotonic clock."""
    for start in range(0, len(rows), _FITS_AT_ONCE):
        if time.monotonic() < deadline:
            wanted = _describe(fleet, rows[start : start + _FITS_AT_ONCE].tolist())
            try:
                with tx.savepoint():
                    _hand_over(tx, fleet, _fit(_read_histories(tx, wanted)))
            except Exception as error:  # Catch-up takes these one by one, and finds the one that is at fault.
                if is_everyones(error):
                    raise


def _describe(fleet: Fleet, rows: list[int]) -> list[_Wanted]:
    members = fleet.members[["serial", "series_id", "rule_id"]][rows].tolist()
    spans = zip(*(fleet.models[name][rows].tolist() for name in ("fit_since", "fit_through", "step")), strict=True)
    return [
        _Wanted(row, serial, series_id, since, through, step, fleet.rules[rule_id])
        for row, (serial, series_id, rule_id), (since, through, step) in zip(rows, members, spans, strict=True)
    ]


def _read_histories(tx: Transaction, wanted: list[_Wanted]) -> list[tuple[_Wanted, Records]]:
    if len(wanted) > 1 and sum(2 * DAY // max(one.step, 1) for one in wanted) > _SAMPLES_A_READ:
        return _read_histories(tx, wanted[::2]) + _read_histories(tx, wanted[1::2])
    catalogue = read_series(tx, [one.series_id for one in wanted])
    wanted = [one for one in wanted if one.series_id in catalogue]  # The others have been deleted.
    ids, through = [one.series_id for one in wanted], [one.through for one in wanted]
    lessons = read_lessons_of(tx, [catalogue[series_id] for series_id in ids], through)
    slots = read_slots_of(tx, ids, [one.since for one in wanted], through)
    return [(one, taught.learnable(own)) for one, taught, own in zip(wanted, lessons, slots, strict=True)]


def _fit(histories: list[tuple[_Wanted, Records]]) -> list[tuple[_Wanted, Fit]]:
    return [(one, learn(slots, one.through, one.rule)) for one, slots in histories]


def _hand_over(tx: Transaction, fleet: Fleet, fits: list[tuple[_Wanted, Fit]]) -> None:
    current = [(one, fit) for one, fit in fits if fleet.awaits_fit(one.row, one.serial, one.through)]
    save_profiles(tx, [(one.series_id, fit) for one, fit in current])
    # A fit may wait for hours, and the season in its description takes several times the memory of a model.
    fleet.fits.update((one.row, fit._replace(description={})) for one, fit in current)
