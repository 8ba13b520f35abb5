"""Rows of the RBF kernel exp(−gamma |x − x'|²) for dense or sparse data, and a cache of them."""

from typing import Any

import numpy as np

from likely.compute import parallel_map, row_blocks
from likely.kernels._distances import FLOAT32_DECAY, SquaresTo

# A task this large is worth a hand-over to the pool, and keeps its block of the kernel in the cache.
_TASK_CELLS, _TASK_ROWS = 1 << 18, 64


class RBFTo:
    """The kernel from any rows to the rows of X, in their precision."""

    def __init__(self, X: Any, gamma: float) -> None:
        self._exponents = SquaresTo(X, -gamma)

    def __call__(self, A: Any) -> np.ndarray:
        K = self._exponents(A)
        return np.exp(K.clip(-FLOAT32_DECAY, 0, out=K), out=K)


class RowCache:
    """Kernel rows of a training set, made in batches when first wanted; the longest unused make way."""

    def __init__(self, X: Any, gamma: float, capacity: int) -> None:
        n = X.shape[0]
        self._X, self._kernel = X, RBFTo(X, gamma)
        self.values = np.empty((min(n, capacity), n), np.float32)  # takes up memory only as it fills
        self.slot = np.full(n, -1)
        self.n_made = 0
        self._owner = np.full(len(self.values), -1)
        self._last_use = np.zeros(len(self.values))

    def fetch(self, rows: np.ndarray) -> np.ndarray:
        """Where in `values` the rows are. Once all rows are held, threads may share the cache."""
        slots = self.slot[rows]
        self._last_use[slots[slots >= 0]] = self.n_made + 1
        missing = rows[slots < 0]
        if not len(missing):
            return slots
        free = np.arange(self.n_made, self.n_made + len(missing))
        if free[-1] >= len(self.values):
            free = np.argsort(self._last_use, kind="stable")[: len(missing)]
            evicted = self._owner[free]
            self.slot[evicted[evicted >= 0]] = -1
        self.slot[missing], self._owner[free], self._last_use[free] = free, missing, self.n_made + 1
        self.n_made += len(missing)

        def fill(block: slice) -> None:
            self.values[free[block]] = self._kernel(self._X[missing[block]])

        parallel_map(fill, row_blocks(len(missing), max(_TASK_ROWS, _TASK_CELLS // len(self.slot))))
        self.values[free, missing] = 1
        return self.slot[rows]
