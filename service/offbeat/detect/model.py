"""The layout of a series' model. Its bytes are its checkpoint."""

import hashlib

import numpy as np
from numpy.typing import NDArray

from offbeat.detect.records import INCIDENT
from offbeat.detect.summary import SLOT
from offbeat.units import FAR_PAST

# Raise this with every change to results, margins.toml included: stored models are then rebuilt from their samples.
RESULTS_VERSION = 8
# Until then they go on being used. Raise this too if that would be wrong, as when a field changes its meaning.
_STATE_VERSION = 1

MAX_SEASONS = 4
TABLE_SIZE = 1152
NOISE_BINS = 24
MAX_SUPPORT_VECTORS = 24
SVM_FEATURES = 3
TAIL_BLOCKS = 48
RECENT_GAPS = 9
RHYTHM_TICKS = 512

# The views of a sample, numbered by their tails. Those before VOLATILITY have a second tail, for falls, one higher.
VALUE, RESIDUAL, SURPRISE, JUMP, MEDIUM_MEAN, LONG_MEAN, VALUE_MEAN = range(0, 14, 2)
VOLATILITY, FLAT_RUN, PATTERN = range(14, 17)
TAILS = 17

SEASON = np.dtype(
    [
        ("period", "i8"),
        ("shift", "f8"),  # Where in its bin a table entry was measured, in bins.
        ("start", "i4"),  # In the profile's table.
        ("bins", "i4"),
        ("kind", "u1"),
        ("coarse", "?"),  # Samples fall between the table's entries.
    ],
    align=True,
)

PROFILE = np.dtype(
    [
        ("fitted", "?"),
        ("stationary", "?"),
        ("rescaled", "?"),  # The seasons were brought to the size that goes with the latest level.
        ("kinds", "u1"),  # Of its seasons, a bit each.
        ("season_count", "i4"),
        ("support_vectors", "i4"),
        ("unit", "f8"),  # What 1 in the table stands for.
        ("level", "f8"),  # At the end of the history.
        ("slope", "f8"),  # Of the level, per microsecond.
        ("unexplained", "f8"),  # The share of the spread that the seasons leave.
        ("error_scale", "f8"),  # One σ of what they leave, if that were Gaussian.
        ("seasons", SEASON, (MAX_SEASONS,)),
        ("svm_centre", "f8", (SVM_FEATURES,)),
        ("svm_scale", "f8", (SVM_FEATURES,)),
        ("svm_offset", "f8"),
        ("svm_vectors", "f4", (SVM_FEATURES, MAX_SUPPORT_VECTORS)),
        ("svm_log_weights", "f4", (MAX_SUPPORT_VECTORS,)),
        ("noise", "f4", (NOISE_BINS,)),  # By local hour, relative to the whole day's.
        ("table", "i2", (TABLE_SIZE,)),  # Packed.
    ],
    align=True,
)

# What the incident logic needs besides the incident itself.
WATCH = np.dtype(
    [
        ("anomalous_since", "i8"),  # Start of the run of anomalies that `for` is timing; FAR_PAST outside one.
        ("normal_since", "i8"),
        ("calm", "f8"),
    ],
    align=True,
)

RHYTHM = np.dtype(
    [
        ("ring", "i2", (RHYTHM_TICKS,)),  # Packed.
        ("tick_micros", "i8"),  # 0 for a series too slow to need this.
        ("origin", "i8"),
        ("tick", "i8"),  # The latest one in the ring.
        ("lag", "i8"),  # The period in ticks; 0 if there is none.
        ("unit", "f8"),  # What 1 in the ring stands for.
        ("mean", "f8"),
    ],
    align=True,
)

# A tick takes one sample to each of many models, and waits for memory. So what every sample touches lies in one run,
# from the end of `rhythm` to the start of `profile`.
MODEL = np.dtype(
    [
        ("log_peaks", "i2", (TAILS, TAIL_BLOCKS)),  # Packed logarithms, counted from the origins.
        ("log_origins", "f4", (TAILS,)),
        ("log_records", "f4", (TAILS,)),
        ("away_moments", "f8", (8,)),
        ("away_peaks", "f8", (TAILS,)),
        ("accepted", "f8", (TAILS,)),
        ("glitch_at", "i8"),
        ("rhythm", RHYTHM),
        ("count", "i8"),
        ("first_time", "i8"),
        ("last_time", "i8"),
        ("last_value", "f8"),
        ("step", "i8"),
        ("status", "u1"),
        ("non_negative", "?"),
        ("cma", "f8"),
        ("ema", "f8"),
        ("incident", INCIDENT),
        ("watch", WATCH),
        # When to learn.
        ("stagger", "f8"),
        ("next_fit", "i8"),
        ("fit_since", "i8"),
        ("fit_through", "i8"),
        ("fit_applies", "i8"),
        ("profile_through", "i8"),
        ("fit_failed", "?"),
        ("gaps", "i8", (RECENT_GAPS,)),
        # The forecast is level + gain × seasons.
        ("level", "f8"),
        ("gain", "f8"),
        ("seasonal_power", "f8"),
        # What the forecast was before the latest new level, in case the series goes back.
        ("former_level", "f8"),
        ("former_gain", "f8"),
        ("widening", "f8"),  # What the tails were multiplied by on leaving it.
        ("former_until", "i8"),
        ("former_error", "f8"),
        ("current_error", "f8"),
        # A stretch of anomalies, whether or not the rule cares about them.
        ("away_since", "i8"),
        ("away_calm", "f8"),
        ("settling_until", "i8"),
        # What the views remember.
        ("centre", "f8"),
        ("recent_value", "f8"),
        ("recent_error", "f8"),
        ("short_mean", "f8"),
        ("medium_mean", "f8"),
        ("long_mean", "f8"),
        ("value_mean", "f8"),
        ("ordinary_mean", "f8"),
        ("ordinary_variance", "f8"),
        ("volatility", "f8"),
        ("last_error", "f8"),
        ("last_jitter", "f8"),
        ("noise_samples", "i8"),
        ("largest_jitters", "f8", (2,)),
        ("recent_noise", "f8"),
        ("settled_noise", "f8"),
        ("jump_scale", "f8"),
        ("flat_run", "f8"),
        ("previous", "f8"),
        ("last_change", "f8"),
        ("resolution", "f8"),
        ("one_event", "f8"),  # The least value above zero.
        ("lone_events", "f8"),
        ("recent_events", "f8"),
        # The tails.
        ("glitches", "i8"),  # Samples that nothing was learned from.
        ("block_size", "i8"),
        ("block_fill", "i8"),
        ("blocks", "i8"),
        ("tails_from_count", "i8"),
        ("tails_from_time", "i8"),
        ("limits_count", "i8"),  # How many samples the limits rest on; 0 while there are none.
        ("limits_due", "?"),
        ("peaks", "f8", (TAILS,)),
        ("usual", "f8", (TAILS,)),
        ("reach", "f8", (TAILS,)),
        ("limits", "f8", (TAILS,)),
        ("band_limits", "f8", (JUMP,)),
        ("profile", PROFILE),
    ],
    align=True,
)

MODEL_FORMAT = f"{_STATE_VERSION}-{hashlib.sha256(repr((MODEL.descr, SLOT.descr)).encode()).hexdigest()[:12]}"


def new_models(count: int) -> NDArray[np.void]:
    """Models that have seen no sample."""
    models = np.zeros(count, MODEL)
    for field in (
        "first_time",
        "last_time",
        "fit_since",
        "fit_through",
        "fit_applies",
        "profile_through",
        "away_since",
    ):
        models[field] = FAR_PAST
    models["incident"]["started_at"] = FAR_PAST
    models["watch"]["anomalous_since"] = FAR_PAST
    models["last_value"] = np.nan
    models["non_negative"] = True
    models["block_size"] = models["gain"] = 1
    models["former_until"] = models["settling_until"] = FAR_PAST
    models["profile"]["unexplained"] = 1
    models["profile"]["noise"] = 1
    return models
