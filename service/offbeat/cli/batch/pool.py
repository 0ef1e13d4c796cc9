"""What this machine's processes and a cluster have in common."""

from collections.abc import Callable
from typing import Protocol, TypeVar

from offbeat.errors import OffbeatError

Result = TypeVar("Result")


class TaskError(OffbeatError):
    """One task has failed, and the others can go on."""


class PoolLostError(OffbeatError):
    """No further task can succeed."""


class Pool(Protocol):
    size: int  # How many tasks it runs at once.

    def call(self, task: Callable[[], Result]) -> Result:
        """Waits for the result, so each task takes a thread."""

    def close(self) -> None: ...


class ThisProcess:
    size = 1

    def call(self, task: Callable[[], Result]) -> Result:
        return unwrapped(attempt(task))

    def close(self) -> None:
        pass


def attempt(task: Callable[[], Result]) -> Result | TaskError:
    """Only a line of text travels back: a cluster would log an exception, with whatever its frames hold."""
    try:
        return task()
    except OffbeatError as error:
        return TaskError(str(error))
    except Exception as error:
        return TaskError(f"{type(error).__name__}: {error}".partition("\n")[0])


def unwrapped(outcome: Result | TaskError) -> Result:
    if isinstance(outcome, TaskError):
        raise outcome
    return outcome
