"""The layout of a series' model. Its bytes are its checkpoint."""

import hashlib

import numpy as np
from numpy.typing import NDArray

from offbeat.detect.records import INCIDENT
from offbeat.detect.summary import SLOT
from offbeat.units import FAR_PAST

# Raise this with every change to results: stored models are then rebuilt from their samples.
RESULTS_VERSION = 1

MAX_SEASONS = 4
TABLE_SIZE = 1152
NOISE_BINS = 24
MAX_SUPPORT_VECTORS = 24
SVM_FEATURES = 3
TAIL_BLOCKS = 48
RECENT_GAPS = 9

# The views of a sample. The first few have a second tail, for falls, at their number plus one.
VALUE, RESIDUAL, SURPRISE, SHORT_MEAN, MEDIUM_MEAN, LONG_MEAN = range(0, 12, 2)
VOLATILITY, FLAT_RUN, PATTERN = range(12, 15)
TAILS = 15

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
        ("season_count", "i4"),
        ("support_vectors", "i4"),
        ("unit", "f8"),  # Of the table, which as float32 could not hold every series' own.
        ("slope", "f8"),  # Of the level, per microsecond.
        ("unexplained", "f8"),  # The share of the spread that the seasons leave.
        ("seasons", SEASON, (MAX_SEASONS,)),
        ("svm_centre", "f8", (SVM_FEATURES,)),
        ("svm_scale", "f8", (SVM_FEATURES,)),
        ("svm_offset", "f8"),
        ("svm_vectors", "f4", (MAX_SUPPORT_VECTORS, SVM_FEATURES)),
        ("svm_log_weights", "f4", (MAX_SUPPORT_VECTORS,)),
        ("noise", "f4", (NOISE_BINS,)),  # By local hour, relative to the whole day's.
        ("table", "f4", (TABLE_SIZE,)),
    ],
    align=True,
)

# What the incident logic needs besides the incident itself.
WATCH = np.dtype(
    [
        ("anomalous_since", "i8"),  # Start of the run of anomalies that `for` is timing; FAR_PAST outside one.
        ("normal_since", "i8"),
        ("quiet_samples", "i8"),
    ],
    align=True,
)

MODEL = np.dtype(
    [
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
        # The forecast, and what the views remember.
        ("centre", "f8"),
        ("level", "f8"),
        ("fast_mean", "f8"),
        ("means", "f8", (3,)),
        ("volatility", "f8"),
        ("flat_run", "f8"),
        ("resolution", "f8"),
        # A stretch outside the band, whether or not the rule cares about it.
        ("away_since", "i8"),
        ("away_quiet", "i8"),
        ("away_shift", "f8"),
        # The tails.
        ("block_size", "i8"),
        ("block_fill", "i8"),
        ("blocks", "i8"),
        ("views", "f8", (TAILS,)),
        ("peaks", "f8", (TAILS,)),
        ("usual", "f8", (TAILS,)),
        ("limits", "f8", (TAILS,)),
        ("log_peaks", "f4", (TAILS, TAIL_BLOCKS)),  # As logarithms, so that float32 serves any unit.
        ("profile", PROFILE),
    ],
    align=True,
)

MODEL_FORMAT = f"{RESULTS_VERSION}-{hashlib.sha256(repr((MODEL.descr, SLOT.descr)).encode()).hexdigest()[:12]}"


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
    models["block_size"] = 1
    models["profile"]["unexplained"] = 1
    models["profile"]["noise"] = 1
    return models
