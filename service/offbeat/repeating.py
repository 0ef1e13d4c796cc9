"""A chore in the background."""

import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager


@contextmanager
def repeating(chore: Callable[[], None], every_seconds: float) -> Iterator[None]:
    """Run it on a thread of its own. Leaving waits for a run that is under way."""
    stopping = threading.Event()

    def repeat() -> None:
        while not stopping.wait(every_seconds):
            chore()

    thread = threading.Thread(target=repeat, name=chore.__name__, daemon=True)
    thread.start()
    try:
        yield
    finally:
        stopping.set()
        thread.join()
