"""Imports without the garbage collector, which would find nothing and take a fifth of their time."""

import gc
import signal
from collections.abc import Iterator
from contextlib import contextmanager


@contextmanager
def loading() -> Iterator[None]:
    """What the block makes lasts as long as the process, so later collections pass it over too."""
    gc.disable()
    try:
        yield
    finally:
        gc.freeze()
        gc.enable()
        # polars hooks Ctrl-C so that the system restarts whatever was waiting, and Python would hear only after that.
        signal.siginterrupt(signal.SIGINT, True)
