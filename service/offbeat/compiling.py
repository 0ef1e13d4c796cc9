"""numba's compilation, kept on disk where there is room for it, and announced when it can't be avoided."""

import gc
import hashlib
import logging
import sys
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from functools import cache
from pathlib import Path
from subprocess import DEVNULL, Popen
from typing import Any, TypeVar, cast

import numba
from numba.core import event
from numba.extending import register_jitable

Function = TypeVar("Function", bound=Callable[..., Any])

log = logging.getLogger(__name__)

_NOTICE = "compiling offbeat's fast code, which takes some seconds and is kept for later runs"
_NOTICE_WITHOUT_CACHE = "compiling offbeat's fast code; to keep it, set NUMBA_CACHE_DIR to a writable folder"
# No fastmath: it may drop checks for NaN, and reorder sums differently on another machine.
# No reference counting either: kernels allocate nothing, and counting would double their cost.
_KERNEL_OPTIONS: dict[str, Any] = {"error_model": "numpy", "_nrt": False}
_SHARED_SOURCES = ("compiling.py", "units.py", "analysis/ranks.py")  # What kernels use from outside their package.


class _Announcer(event.Listener):
    def __init__(self) -> None:
        self.has_spoken = False
        self.can_keep = True
        self.next_time: list[Callable[[], None]] = []
        self._depth = 0
        self._was_collecting = False

    def on_start(self, started: event.Event) -> None:
        if self._depth:
            self._depth += 1
        elif started.data["dispatcher"].py_func.__module__.startswith("offbeat."):
            if not self.has_spoken:
                # A command that keeps no log shows only warnings.
                level = logging.INFO if self.can_keep and log.isEnabledFor(logging.INFO) else logging.WARNING
                log.log(level, _NOTICE if self.can_keep else _NOTICE_WITHOUT_CACHE)
            self.has_spoken, self._depth, self._was_collecting = True, 1, gc.isenabled()
            while self.can_keep and self.next_time:
                self.next_time.pop()()
            gc.disable()  # Collecting would take a tenth of the time.

    def on_end(self, _: event.Event) -> None:
        if self._depth == 1 and self._was_collecting:
            gc.enable()
        self._depth = max(self._depth - 1, 0)


_announcer = _Announcer()
event.register("numba:compile", _announcer)  # type: ignore[no-untyped-call]


@contextmanager
def compiling_alongside(warm_up: Callable[[], None]) -> Iterator[None]:
    """If the block has to compile, another process runs `warm_up` meanwhile, which leaves its part in the cache."""

    def start() -> None:
        script = f"import sys; sys.path = sys.argv[1:]; import {warm_up.__module__} as m; m.{warm_up.__name__}()"
        with suppress(OSError):  # This process then compiles it all.
            command = [sys.executable, "-c", script, *sys.path]
            stack.enter_context(Popen(command, stdin=DEVNULL, stdout=DEVNULL, stderr=DEVNULL))

    with ExitStack() as stack:
        stack.callback(_announcer.next_time.clear)
        _announcer.next_time.append(start)
        yield


def inner(function: Function, **options: bool | str) -> Function:
    """A function that compiled functions call. To Python it stays as it is."""
    return register_jitable(no_cfunc_wrapper=True, **cast(Any, options))(function)


def compiled(function: Function, **options: bool | str) -> Function:
    """Cached beside its source, or else in the user's cache folder."""
    njit: Any = numba.njit  # Its annotations lack some of the options.
    try:
        return cast(Function, njit(cache=True, no_cfunc_wrapper=True, **options)(function))
    except RuntimeError:
        _announcer.can_keep = False
        return cast(Function, njit(**options)(function))


def step(function: Function) -> Function:
    """A part of a kernel, which allocates nothing."""
    return inner(function, **_KERNEL_OPTIONS)


def entry_point(function: Function) -> Function:
    """A kernel that Python calls, and that lets other threads run."""
    # numba notices edits only to a function's own file, but it names the cache after the function.
    function.__qualname__ += f"_{_source_digest(Path(function.__code__.co_filename).parent)}"
    return compiled(function, nogil=True, **_KERNEL_OPTIONS)


@cache
def _source_digest(package: Path) -> str:
    shared = (Path(__file__).parent / name for name in _SHARED_SOURCES)
    sources = [*sorted(package.glob("*.py")), *sorted(package.glob("*.toml")), *shared]
    return hashlib.sha256(b"".join(path.read_bytes() for path in sources)).hexdigest()[:12]
