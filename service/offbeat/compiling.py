"""numba's compilation, kept on disk where there is room for it, and announced when it can't be avoided."""

import gc
import logging
from collections.abc import Callable
from typing import Any, TypeVar, cast

import numba
from numba.core import event

Function = TypeVar("Function", bound=Callable[..., Any])

log = logging.getLogger(__name__)


class _Announcer(event.Listener):
    def __init__(self) -> None:
        self.notice: str | None = "compiling offbeat's fast code, which takes some seconds and is kept for later runs"
        self._depth = 0
        self._was_collecting = False

    def on_start(self, started: event.Event) -> None:
        if self._depth:
            self._depth += 1
        elif started.data["dispatcher"].py_func.__module__.startswith("offbeat."):
            if self.notice:
                log.warning(self.notice)
            self.notice, self._depth, self._was_collecting = None, 1, gc.isenabled()
            gc.disable()  # Collecting would take a tenth of the time.

    def on_end(self, _: event.Event) -> None:
        if self._depth == 1 and self._was_collecting:
            gc.enable()
        self._depth = max(self._depth - 1, 0)


_announcer = _Announcer()
event.register("numba:compile", _announcer)


def compiled(function: Function, **options: bool | str) -> Function:
    """Cached beside its source, or else in the user's cache folder."""
    try:
        return cast(Function, numba.njit(cache=True, **cast(Any, options))(function))
    except RuntimeError:
        if _announcer.notice:
            _announcer.notice = "compiling offbeat's fast code; to keep it, set NUMBA_CACHE_DIR to a writable folder"
        return cast(Function, numba.njit(**cast(Any, options))(function))
