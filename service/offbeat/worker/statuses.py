"""A model's status as `offbeat.series` shows it."""

import numpy as np

from offbeat.detect.learn import Fit
from offbeat.detect.records import Status
from offbeat.detect.scoring import waiting_for
from offbeat.rules import Rule
from offbeat.store.database import Transaction
from offbeat.store.series import save_statuses
from offbeat.worker.fleet import Fleet, Rows


def status_row(series_id: int, model: np.void, rule: Rule, last_fit: Fit | None) -> tuple[int, str, str | None]:
    status = Status(model["status"]) if rule.watch else Status.UNWATCHED  # A model that has seen no sample can't tell.
    if status == Status.LEARNING:
        return series_id, status.words, waiting_for(model) if rule.is_in_kernel else "more samples"
    return series_id, status.words, last_fit.error if last_fit else None


def save_fleet_statuses(tx: Transaction, fleet: Fleet, rows: Rows) -> None:
    members, changes = fleet.members[["series_id", "rule_id"]][rows].tolist(), []
    for row, (series_id, rule_id) in zip(rows.tolist(), members, strict=True):
        changes.append(status_row(series_id, fleet.models[row], fleet.rules[rule_id], fleet.fits.get(row)))
    save_statuses(tx, changes)
