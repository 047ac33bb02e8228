"""Which insertions a memory of fixed capacity still holds."""

from typing import Any

import numpy as np


class EmptyMemoryError(ValueError):
    """There is nothing to sample yet."""


class Ring:
    """An index counts insertions from 0, and lives in slot `index % capacity` until it is overwritten."""

    def __init__(self, capacity: int) -> None:
        self.capacity = capacity
        self.total = 0
        self._first = 0

    @property
    def oldest(self) -> int:
        return max(self._first, self.total - self.capacity)

    @property
    def size(self) -> int:
        return self.total - self.oldest

    def advance(self, count: int = 1) -> int:
        """Make room for `count` insertions, and return the index of the first."""
        self.total += count
        return self.total - count

    def restrict(self, oldest: int, total: int) -> None:
        self._first, self.total = oldest, total

    def indices(self) -> np.ndarray:
        return np.arange(self.oldest, self.total)

    def holds(self, indices: Any) -> Any:
        return (indices >= self.oldest) & (indices < self.total)

    def index_in(self, slots: np.ndarray) -> np.ndarray:
        return self.oldest + (slots - self.oldest) % self.capacity
