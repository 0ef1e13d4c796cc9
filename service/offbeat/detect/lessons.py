"""What people have said about stretches of a series' time, in the form that scoring and learning take it."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

# A sample's mark, which is 0 for an ordinary one.
UNLEARNED, NEW_NORMAL, NEW_NORMAL_ENDS = range(1, 4)

_LEAST_SHARE_LEFT = 0.25

Span = tuple[int, int]  # Both ends are included.


class Lessons(NamedTuple):
    unlearned: Sequence[Span] = ()  # Silenced, or called real.
    new_normal: Sequence[Span] = ()

    def marks(self, times: NDArray[np.int64]) -> NDArray[np.uint8]:
        """
        >>> Lessons([(1, 2)], [(3, 4)]).marks(np.arange(6)).tolist()
        [0, 1, 1, 2, 3, 0]
        """
        marks = np.zeros(len(times), np.uint8)
        ends = [(until, until) for _, until in self.new_normal]
        for mark, spans in ((UNLEARNED, self.unlearned), (NEW_NORMAL, self.new_normal), (NEW_NORMAL_ENDS, ends)):
            for since, until in spans:
                marks[np.searchsorted(times, since) : np.searchsorted(times, until, side="right")] = mark
        return marks

    def learnable(self, slots: NDArray[np.void]) -> NDArray[np.void]:
        """A series that is nearly always silenced has nothing else to learn from, and keeps all its slots."""
        if not self.unlearned:
            return slots
        kept = slots[self.marks(slots["time"]) != UNLEARNED]
        return kept if len(kept) >= _LEAST_SHARE_LEFT * len(slots) else slots
