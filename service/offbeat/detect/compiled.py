"""How the detector's functions are compiled."""

import hashlib
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar, cast

import numba
from numba.extending import register_jitable

Function = TypeVar("Function", bound=Callable[..., Any])

# No fastmath: it may drop checks for NaN, and reorder sums differently on another machine.
# No reference counting either: kernels allocate nothing, and counting would double their cost.
_OPTIONS: dict[str, Any] = {"nogil": True, "error_model": "numpy", "no_cfunc_wrapper": True, "_nrt": False}
_STEP_OPTIONS: dict[str, Any] = {**_OPTIONS, "no_cpython_wrapper": True}


def step(function: Function) -> Function:
    """A function that only other compiled functions call."""
    return cast(Function, numba.njit(**_STEP_OPTIONS)(function))


def shared(function: Function) -> Function:
    """A function that Python runs as it is, and that compiled functions call too."""
    return register_jitable(**_STEP_OPTIONS)(function)


def entry_point(function: Function) -> Function:
    """A function that Python calls, cached on disk. It must close over `source_digest()`.

    numba notices edits only to a function's own file, but it also keys its cache on closed-over values.
    """
    try:
        return cast(Function, numba.njit(cache=True, **_OPTIONS)(function))
    except RuntimeError:  # No folder is writable: compile in every process.
        return cast(Function, numba.njit(**_OPTIONS)(function))


def source_digest() -> int:
    package = Path(__file__).parent
    sources = [*sorted(package.glob("*.py")), package / "margins.toml", package.parent / "units.py"]
    return int.from_bytes(hashlib.sha256(b"".join(path.read_bytes() for path in sources)).digest()[:7])
