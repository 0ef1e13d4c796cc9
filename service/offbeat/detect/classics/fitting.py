"""When a classic is fitted, and on what. Both follow from the samples alone."""

import numpy as np

from offbeat.analysis.arrays import Floats, quiet
from offbeat.detect.classics.method import LONGEST_WINDOW, Fitting
from offbeat.detect.learn import Fit
from offbeat.detect.summary import LARGEST_VALUE, History
from offbeat.units import DAY, FAR_FUTURE, FAR_PAST, MINUTE, day_start

_TRAINING_SAMPLES = 2016  # A week, at five minutes.
_FEW_SAMPLES = 256
_SAMPLES_BETWEEN_FITS = 48  # What counts as a day for a series that is sparser than that.
_DENSEST_IN_SLOTS = 4 * MINUTE
_SMALLEST_SPREAD = 1e-150


def refit(model: np.void, state: np.void, fitting: Fitting, history: History, time: int) -> Fit:
    """Learns from the samples up to the model's last, for those from `time` on. A failure keeps the earlier fit."""
    through = int(model["last_time"])
    values = _training_values(model, state, history)
    state["next_fit"] = _next_fit(model, fitting, time, len(values))
    try:
        with quiet():
            name, error = _fit(state, fitting, values), None
    except Exception as failure:  # One series' odd history must not stop the others.
        name, error = None, f"{type(failure).__name__}: {failure}".splitlines()[0]
    model["fit_failed"], model["profile_through"] = error is not None, through
    return Fit(model["profile"].copy(), through, error, {"model": name})


def _training_values(model: np.void, state: np.void, history: History) -> Floats:
    """Consecutive samples. Of earlier days, only one in five minutes is at hand, so a denser series uses one day."""
    through, step = int(model["last_time"]), int(model["step"])
    if step > _DENSEST_IN_SLOTS:
        since = day_start(max(through - _TRAINING_SAMPLES * step, int(model["first_time"]), FAR_PAST))
        values = history.slots(since, through)["value"]
    else:
        first, stop = np.searchsorted(history.times, [day_start(through), through + 1])
        values = history.values[first:stop]
    return np.asarray(
        np.clip(values if len(values) > LONGEST_WINDOW else state["recent"], -LARGEST_VALUE, LARGEST_VALUE)
    )


def _next_fit(model: np.void, fitting: Fitting, time: int, samples: int) -> int:
    """Each time that the series has tripled in age, then regularly; at midnight, when a whole day is at hand."""
    step = int(model["step"])
    wait = min(2 * (time - int(model["first_time"])), fitting.every_days * max(DAY, _SAMPLES_BETWEEN_FITS * step))
    if samples < _FEW_SAMPLES:
        wait = min(wait, 2 * samples * step)
    due = min(time + wait, FAR_FUTURE)
    return day_start(due) if day_start(due) > time else due


def _fit(state: np.void, fitting: Fitting, values: Floats) -> str:
    centre, spread = float(values.mean()), float(values.std())
    is_flat = spread <= max(1e-12 * abs(centre), _SMALLEST_SPREAD)
    parameters = np.zeros(1, fitting.parameters)[0]
    name = "constant" if is_flat else fitting.fit((values - centre) / spread, parameters)
    if not all(np.isfinite(parameters[field]).all() for field in fitting.parameters.names or ()):
        raise ArithmeticError("the fit is not finite")
    state["centre"], state["scale"] = (values[-1], 1.0) if is_flat else (centre, spread)
    state["is_flat"], state["parameters"] = is_flat, parameters
    return name
