"""The textbook detectors that a rule can choose instead of the default. Each is a module that bears its name."""

import numpy as np
from numpy.typing import NDArray

from offbeat.detect.replay import Replayed
from offbeat.detect.replay import replay as replay_default
from offbeat.detect.summary import History
from offbeat.rules import Rule
from offbeat.units import FAR_FUTURE


def replay(
    model: NDArray[np.void], rule: Rule, history: History, until: int = FAR_FUTURE, described: bool = True
) -> Replayed:
    """Like `offbeat.detect.replay.replay`, with the detector that the rule names."""
    if not rule.is_classic:
        return replay_default(model, rule, history, until, described)
    from offbeat.detect.classics.runner import replay_classic  # Most processes never need it.

    return replay_classic(model, rule, history, until)
