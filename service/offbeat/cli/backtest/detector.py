"""The part of a backtest that runs in another process, which alone imports the detector."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from offbeat.rules import Rule
from offbeat.units import FAR_PAST


class Detected(NamedTuple):
    """The columns of the results that a backtest shows, and every incident, the open one included."""

    expected: NDArray[np.float64]
    lower: NDArray[np.float64]
    upper: NDArray[np.float64]
    score: NDArray[np.float64]
    anomaly: NDArray[np.bool_]
    alert: NDArray[np.bool_]
    incidents: NDArray[np.void]


def detect(rule: Rule, times: NDArray[np.int64], values: NDArray[np.float64]) -> Detected:
    from offbeat.detect.classics import replay
    from offbeat.detect.model import new_models
    from offbeat.detect.summary import SLOT, History

    model = new_models(1)
    replayed = replay(model, rule, History(np.zeros(0, SLOT), times, values), described=False)
    still_open = model["incident"][model["incident"]["started_at"] != FAR_PAST]
    results = replayed.results
    return Detected(
        expected=results["expected"].copy(),
        lower=results["lower"].copy(),
        upper=results["upper"].copy(),
        score=results["score"].copy(),
        anomaly=results["reason"] != 0,
        alert=results["alert"].copy(),
        incidents=np.concatenate([replayed.incidents, still_open], dtype=still_open.dtype),
    )


def prepare() -> None:
    from offbeat.detect.scoring import warm_up

    warm_up()
    detect(Rule(), np.zeros(1, np.int64), np.zeros(1))  # For its imports.
