"""Turns scored samples into incidents. It knows nothing of how the scores were made."""

import numpy as np

from offbeat.compiling import step
from offbeat.detect.records import Ending, Reason
from offbeat.units import FAR_FUTURE, FAR_PAST, HOUR

UNCHANGED, OPENED, CONTINUED, CLOSED = range(4)

# An incident closes after this much calm. Calm is counted in samples, so a gap in the data closes nothing.
QUIET_MICROS = 12 * HOUR
MIN_QUIET_SAMPLES = 2
MAX_QUIET_SAMPLES = 20
NEAR_MISS = 0.8


@step
def quiet_samples(spacing: int) -> int:
    return min(max(QUIET_MICROS // max(spacing, 1), MIN_QUIET_SAMPLES), MAX_QUIET_SAMPLES)


@step
def calm_of(score: float) -> float:
    """A near miss counts for little, so that a series that hovers at its limit stays in one incident."""
    return 0.25 if score > NEAR_MISS else 1.0


@step
def advance_incident(model: np.void, time: int, value: float, result: np.void, for_micros: int) -> int:
    """Takes one sample with its band, score and reason, and says what became of the model's incident."""
    incident, watch = model["incident"], model["watch"]
    is_open = incident["started_at"] != FAR_PAST
    if result["reason"] == Reason.NONE.value:
        watch["anomalous_since"] = FAR_PAST
        if not is_open:
            return UNCHANGED
        if watch["calm"] == 0:
            watch["normal_since"] = time
        watch["calm"] += calm_of(result["score"])
        if watch["calm"] < quiet_samples(model["step"]):
            return UNCHANGED
        close_incident(model, time, Ending.RECOVERED.value)
        return CLOSED

    watch["calm"] = 0
    if is_open:
        incident["last_anomaly_at"] = time
        incident["peak_score"] = max(incident["peak_score"], result["score"])
        return CONTINUED
    if watch["anomalous_since"] == FAR_PAST:
        watch["anomalous_since"] = time
    if time - watch["anomalous_since"] < for_micros:
        return UNCHANGED
    _open_incident(incident, time, value, result)
    return OPENED


@step
def close_incident(model: np.void, time: int, ending: int) -> None:
    """The caller takes the closed record, and then clears its `started_at`."""
    incident, watch = model["incident"], model["watch"]
    incident["ended_at"] = watch["normal_since"] if watch["calm"] else time
    incident["closed_at"] = time
    incident["ending"] = ending
    watch["anomalous_since"] = FAR_PAST


@step
def _open_incident(incident: np.void, time: int, value: float, result: np.void) -> None:
    incident["started_at"] = incident["last_anomaly_at"] = time
    incident["ended_at"] = incident["closed_at"] = FAR_FUTURE
    incident["value"] = value
    incident["expected"] = result["expected"]
    incident["lower"] = result["lower"]
    incident["upper"] = result["upper"]
    incident["peak_score"] = result["score"]
    incident["reason"] = result["reason"]
    incident["ending"] = Ending.OPEN.value
