"""Generated series with a sample a minute, which can be read at any time without being stored."""

import numpy as np
from numpy.typing import NDArray

from offbeat.units import DAY, MINUTE


class Shapes:
    """Levels over six decades, with a daily and a weekly season of any strength. A third are counts."""

    def __init__(self, count: int, seed: int) -> None:
        random = np.random.default_rng(seed)
        self.count, self._seed = count, seed
        self.level = 10 ** random.uniform(1, 7, count)
        self._daily, self._weekend = random.uniform(0, 0.6, (2, count)) * (random.random((2, count)) < [[0.8], [0.4]])
        self._phase, self._noise = random.uniform(0, 2 * np.pi, count), 10 ** random.uniform(-2.3, -1, count)
        self._is_count = random.random(count) < 1 / 3

    def at(self, minute: int) -> NDArray[np.float64]:
        """Every shape's value in a minute since 1970."""
        return self._values(slice(None), minute, np.random.default_rng([self._seed, minute]).normal(size=self.count))

    def history(self, shape: int, minutes: NDArray[np.int64]) -> NDArray[np.float64]:
        return self._values(shape, minutes, np.random.default_rng([self._seed, shape]).normal(size=len(minutes)))

    def _values(self, chosen, minutes, noise) -> NDArray[np.float64]:
        days = minutes * MINUTE / DAY
        season = 1 + self._daily[chosen] * np.sin(2 * np.pi * days + self._phase[chosen])
        season = season * (1 - self._weekend[chosen] * ((days + 3) % 7 >= 5))
        values = self.level[chosen] * season * np.exp(self._noise[chosen] * noise)
        return np.where(self._is_count[chosen], values.round(), values)
