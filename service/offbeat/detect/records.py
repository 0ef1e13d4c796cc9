"""The records that the detector hands out. Times are microseconds; a number that is not known is NaN."""

from enum import IntEnum

import numpy as np


class Worded(IntEnum):
    """Codes are stored, so a member keeps its number for good."""

    @property
    def words(self) -> str:
        return self.name.lower().replace("_", " ")


class Reason(Worded):
    NONE = 0
    SPIKE = 1
    DROP = 2
    DRIFT = 3
    LEVEL_SHIFT = 4
    NOISIER = 5
    STUCK = 6
    UNUSUAL_PATTERN = 7
    ABOVE_MAX = 8
    BELOW_MIN = 9


class Status(Worded):
    LEARNING = 0
    WATCHING = 1
    FIT_FAILED = 2
    UNWATCHED = 3


class Ending(Worded):
    OPEN = 0
    RECOVERED = 1
    NEW_LEVEL = 2
    CALLED_NORMAL = 3


RESULT = np.dtype(
    [
        ("expected", "f8"),
        ("lower", "f8"),
        ("upper", "f8"),
        ("score", "f8"),
        ("cma", "f8"),
        ("ema", "f8"),
        ("trend", "f8"),
        ("seasonal", "f8"),
        ("reason", "u1"),  # Not NONE exactly where the sample is an anomaly, and its score above 1.
        ("alert", "?"),  # The sample opens an incident.
    ],
    align=True,
)

# A classic detector's `Verdicts` on one sample, in the series' unit. NaN while it is learning.
VERDICT = np.dtype([("expected", "f8"), ("below", "f8"), ("above", "f8"), ("oddness", "f8")], align=True)

INCIDENT = np.dtype(
    [
        ("started_at", "i8"),  # The sample that opened it. With the series, this names the incident.
        ("last_anomaly_at", "i8"),
        ("ended_at", "i8"),  # The first sample after the last anomaly; FAR_FUTURE while open.
        ("closed_at", "i8"),  # The sample at which the end became known; FAR_FUTURE while open.
        ("value", "f8"),  # This and the band are those of the opening sample.
        ("expected", "f8"),
        ("lower", "f8"),
        ("upper", "f8"),
        ("peak_score", "f8"),
        ("reason", "u1"),
        ("ending", "u1"),
    ],
    align=True,
)
