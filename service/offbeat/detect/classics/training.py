"""What the two neural detectors share. torch only trains them: their layers are scored with numpy."""

from collections.abc import Callable, Iterable

import numpy as np
import torch
from torch import Tensor

from offbeat.analysis.arrays import Floats

_BATCH = 64


class Training:
    """Has random numbers of its own, so that a fit follows from its data alone, whatever other threads draw."""

    def __init__(self, windows: Floats, parameters: np.void) -> None:
        torch.set_num_threads(1)  # The order of a sum must not depend on the machine's cores.
        self._random = torch.Generator().manual_seed(0)
        self._windows = torch.from_numpy(windows).float()
        self._parameters = parameters

    def layer(self, name: str) -> Tensor:
        """A layer with random weights, which shares its memory with the parameter of that name."""
        layer = torch.from_numpy(self._parameters[name])
        reach = len(layer) ** -0.5
        return layer.uniform_(-reach, reach, generator=self._random).requires_grad_()

    def batch(self) -> Tensor:
        return self._windows[torch.randint(len(self._windows), (_BATCH,), generator=self._random)]

    def noise(self, size: int) -> Tensor:
        return torch.randn(_BATCH, size, generator=self._random)


def apply(rows: Tensor, layer: Tensor) -> Tensor:
    return torch.addmm(layer[-1], rows, layer[:-1])


def descent(layers: Iterable[Tensor], rate: float, momentum: float = 0.9) -> Callable[[Tensor], None]:
    """A function that takes one step of Adam down a loss."""
    chosen = list(layers)
    optimiser = torch.optim.Adam(chosen, rate, (momentum, 0.999), fused=True)

    def step(loss: Tensor) -> None:
        optimiser.zero_grad()
        torch.autograd.backward(loss, inputs=chosen)
        optimiser.step()

    return step
