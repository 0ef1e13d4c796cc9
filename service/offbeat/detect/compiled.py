"""How the detector's functions are compiled."""

import hashlib
from functools import cache
from pathlib import Path
from typing import Any

from offbeat.compiling import Function, compiled, inner

# No fastmath: it may drop checks for NaN, and reorder sums differently on another machine.
# No reference counting either: kernels allocate nothing, and counting would double their cost.
_OPTIONS: dict[str, Any] = {"error_model": "numpy", "_nrt": False}


def step(function: Function) -> Function:
    """A function that compiled functions call."""
    return inner(function, **_OPTIONS)


def entry_point(function: Function) -> Function:
    """A function that Python calls, and that lets other threads run."""
    # numba notices edits only to a function's own file, but it names the cache after the function.
    function.__qualname__ += f"_{_source_digest()}"
    return compiled(function, nogil=True, **_OPTIONS)


@cache
def _source_digest() -> str:
    package = Path(__file__).parent
    outside = (package.parent / name for name in ("units.py", "analysis/ranks.py"))
    sources = [*sorted(package.glob("*.py")), package / "margins.toml", *outside]
    return hashlib.sha256(b"".join(path.read_bytes() for path in sources)).hexdigest()[:12]
