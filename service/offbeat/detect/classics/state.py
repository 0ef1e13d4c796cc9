"""What a classic remembers between samples. It lives in the model, so that a checkpoint needs no refit."""

from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np
from numpy.typing import NDArray

from offbeat.detect.classics.method import LONGEST_WINDOW, Method

_COMMON = [
    ("recent", "f8", (LONGEST_WINDOW,)),  # The latest values, oldest first.
    ("next_fit", "i8"),
    ("centre", "f8"),
    ("scale", "f8"),  # 0 until a fit has worked.
    ("is_flat", "i8"),  # The last fit saw one value only, and left the parameters unset.
]


@contextmanager
def state_in(model: NDArray[np.void], method: Method) -> Iterator[np.void]:
    """It takes the place of the default detector's seasonal table, which a new model has as zeros."""
    layout = np.dtype([*_COMMON, ("parameters", method.fitting.parameters if method.fitting else [])])
    place = model["profile"]["table"][0].view(np.uint8)[: layout.itemsize]
    raw = place.copy()  # Aligned, as the table may not be.
    yield raw.view(layout)[0]
    place[:] = raw
