"""How the detector's functions are compiled."""

import hashlib
from functools import cache
from pathlib import Path
from typing import Any

from numba.extending import register_jitable

from offbeat.compiling import Function, compiled

# No fastmath: it may drop checks for NaN, and reorder sums differently on another machine.
# No reference counting either: kernels allocate nothing, and counting would double their cost.
_OPTIONS: dict[str, Any] = {"error_model": "numpy", "no_cfunc_wrapper": True, "_nrt": False}


def step(function: Function) -> Function:
    """A function that compiled functions call. To Python it stays as it is."""
    return register_jitable(**_OPTIONS)(function)


def entry_point(function: Function) -> Function:
    """A function that Python calls, and that lets other threads run."""
    # numba notices edits only to a function's own file, but it names the cache after the function.
    function.__qualname__ += f"_{_source_digest()}"
    return compiled(function, nogil=True, **_OPTIONS)


@cache
def _source_digest() -> str:
    package = Path(__file__).parent
    sources = [*sorted(package.glob("*.py")), package / "margins.toml", package.parent / "units.py"]
    return hashlib.sha256(b"".join(path.read_bytes() for path in sources)).hexdigest()[:12]
