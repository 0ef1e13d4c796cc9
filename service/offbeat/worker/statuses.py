"""A model's status as `offbeat.series` shows it."""

import numpy as np

from offbeat.detect.learn import Fit
from offbeat.detect.records import Status
from offbeat.detect.scoring import waiting_for


def status_row(series_id: int, model: np.void, last_fit: Fit | None) -> tuple[int, str, str | None]:
    status = Status(model["status"])
    if status == Status.LEARNING:
        return series_id, status.words, waiting_for(model)
    return series_id, status.words, last_fit.error if last_fit else None
