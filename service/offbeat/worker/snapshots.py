"""The model at a series' cut, from which a replay starts once retention has taken the samples before it."""

import math

import numpy as np

from offbeat.detect.classics import replay
from offbeat.detect.model import new_models
from offbeat.detect.schedule import HISTORY_SAMPLES, MAX_HISTORY, MIN_HISTORY
from offbeat.detect.summary import SLOT, History
from offbeat.settings import Policy
from offbeat.store.binary import Records
from offbeat.store.cuts import Cut, read_cut, save_cut
from offbeat.store.database import Transaction
from offbeat.store.records import columns_of
from offbeat.store.series import Series
from offbeat.units import DAY, FAR_PAST
from offbeat.worker.lessons import read_lessons
from offbeat.worker.policies import basis_of


def usable_cut(tx: Transaction, series: Series, policy: Policy) -> Cut:
    """With a model, which is a new one if the series has never been cut."""
    cut = read_cut(tx, series.id, basis_of(policy))
    if cut.at == FAR_PAST:
        return Cut(model=new_models(1))
    return cut if len(cut.model) else _rebuild(tx, series, policy, cut)


def _rebuild(tx: Transaction, series: Series, policy: Policy, cut: Cut) -> Cut:
    """For another rule or detector, from what the summaries still hold: a sample in every five minutes."""
    history = History(np.zeros(0, SLOT), *columns_of(cut.read_slots(tx, series.id, FAR_PAST, cut.at - 1)))
    history.lessons = read_lessons(tx, series, cut.at)
    model, blank = new_models(1), new_models(1)
    replay(model, policy.rule, history)
    for part in ("incident", "watch"):  # The incidents before the cut are settled, and this replay has no say in them.
        model[part] = blank[part]
    return keep_snapshot(tx, series.id, policy, cut.at, model, history)


def keep_snapshot(tx: Transaction, series_id: int, policy: Policy, at: int, model: Records, history: History) -> Cut:
    since, through = int(model["fit_since"][0]), int(model["fit_through"][0])
    # A fit that is still to come may end in the middle of a slot, which no stored summary can show.
    cut = Cut(at, model, np.zeros(0, SLOT) if through == FAR_PAST else history.slots(since, through)[-1:])
    save_cut(tx, series_id, basis_of(policy), cut, summary_days(model))
    return cut


def summary_days(model: Records) -> int:
    """How far back a fit reads, and a little more for one that was asked for before the cut."""
    step = int(model["step"][0])
    return math.ceil(min(max((HISTORY_SAMPLES + 2) * step, MIN_HISTORY), MAX_HISTORY) / DAY) + 2
