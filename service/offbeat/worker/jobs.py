"""What a part of the worker hands to the schedule."""

from collections.abc import Callable
from typing import NamedTuple


class Job(NamedTuple):
    """It has a thread to itself. A run that returns True has more to do, and is followed by another at once."""

    name: str
    every_seconds: float
    run: Callable[[], bool | None]
    close: Callable[[], None] = lambda: None
