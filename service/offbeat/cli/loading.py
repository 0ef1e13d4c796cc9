"""Imports without the garbage collector, which would find nothing and take a fifth of their time."""

import gc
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
