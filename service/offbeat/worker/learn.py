"""The learn job: fit the profiles that models have asked for, ahead of the samples that will need them."""

import time

from sqlalchemy import Engine

from offbeat.detect.learn import learn
from offbeat.store.database import transaction
from offbeat.store.models import save_profile
from offbeat.store.points import read_slots
from offbeat.store.series import read_series
from offbeat.worker.fleet import Fleet
from offbeat.worker.lessons import read_lessons


def learn_next(engine: Engine, fleet: Fleet) -> bool:
    """Whether a fit was wanted. One that gets lost here costs only time: catch-up runs it when it is needed."""
    with fleet.lock:
        if (row := fleet.next_wanted_fit(time.time_ns() // 1000)) is None:
            return False
        series_id, serial = int(fleet.members["series_id"][row]), int(fleet.members["serial"][row])
        since, through = int(fleet.models["fit_since"][row]), int(fleet.models["fit_through"][row])
        rule = fleet.rules[fleet.members["rule_id"][row]]
    with transaction(engine, snapshot=True) as tx:
        if not (series := read_series(tx, [series_id]).get(series_id)):
            return True  # Deleted, which the next tick will notice.
        lessons = read_lessons(tx, series, through)
        slots = lessons.learnable(read_slots(tx, series_id, since, through))
    fit = learn(slots, through, rule)
    with fleet.lock:
        # A late sample or a new rule drops the model, and with it this fit.
        if row < len(fleet.members) and fleet.members["serial"][row] == serial:
            fleet.fits[row] = fit
            if not fit.error:
                with transaction(engine) as tx:
                    save_profile(tx, series_id, through, fit.description)
    return True
