"""Numbers from -1 to 1 in 16 bits, which halves a model.

A code counts the square root, so small numbers keep their detail beside large ones, such as a quiet night beside a
nightly peak: neighbouring codes are 6e-5 apart at 1, and 6e-8 apart at a millionth. Codes sort as their numbers do.
"""

import math

import numpy as np
from numpy.typing import NDArray

from offbeat.compiling import step

LARGEST_CODE = 32_767
_FINEST = 1 / LARGEST_CODE**2


@step
def pack(share: float | NDArray[np.float64]) -> NDArray[np.float64]:
    """
    >>> pack(np.array([-1, 0, 0.25])).tolist()
    [-32767.0, 0.0, 16384.0]
    """
    code: NDArray[np.float64] = np.rint(np.copysign(np.sqrt(np.abs(share)), share) * LARGEST_CODE)
    return code


@step
def unpack(code: int) -> float:
    return code * math.fabs(code) * _FINEST


@step
def rounding(code: int) -> float:
    """The most that packing has changed the number."""
    return (math.fabs(code) + 0.25) * _FINEST
