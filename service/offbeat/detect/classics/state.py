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
    """It takes the place of the default detector's seasonal table and peaks, which a new model has as zeros."""
    layout = np.dtype([*_COMMON, ("parameters", method.fitting.parameters if method.fitting else [])])
    table, peaks = model["profile"]["table"][0], model["log_peaks"][0]
    room = np.append(table, peaks)
    yield room.view(np.uint8)[: layout.itemsize].view(layout)[0]
    table.flat, peaks.flat = np.split(room, [table.size])
