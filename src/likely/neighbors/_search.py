"""Choosing among the tree, the pruned search and the blocked search."""

from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
from scipy import sparse

from likely.compute import row_blocks
from likely.neighbors._blocked import DenseEuclidean, Manhattan, SparseEuclidean
from likely.neighbors._cells import Cells, Effort
from likely.neighbors._frame import Frame, best_frame
from likely.neighbors._recall import tune
from likely.neighbors._trees import CompiledTree, SciPyTree

_MOST_SCIPY_COLUMNS = 6
_MOST_RADIUS_TREE_COLUMNS = 3
_COMPILED_TREE_ROWS = 5000
_COMPILED_SECONDS = 0.15  # shorter work does not repay loading Numba
_ALWAYS_COMPILED_CELLS = 2**24
_FEWEST_APPROXIMATE_ROWS = 4096
_BATCH_CELLS = 2**23


class Searcher:
    """Searches the rows X. It builds each structure when a search first needs it.

    The method follows from sizes alone, never from earlier calls, so a call always gives the same bits.
    """

    def __init__(self, X: Any, magnitude: float, manhattan: bool, recall: float) -> None:
        self.X, self.magnitude, self.manhattan, self.recall = X, magnitude, manhattan, recall
        # Not `cached_property`: on Python 3.11 its lock is shared by all instances, and so by all folds.
        self._built: dict[str, Any] = {}
        self._tuned: dict[int, tuple[Effort | None, float]] = {}

    def method(self, n_queries: int) -> str:
        n, d = self.X.shape
        if sparse.issparse(self.X):
            return "blocked"
        if d <= _MOST_SCIPY_COLUMNS:
            return "compiled tree" if min(n, n_queries) >= _COMPILED_TREE_ROWS else "SciPy tree"
        blocked_seconds = n_queries * n * (1.5e-9 + d * (6e-10 if self.manhattan else 2.5e-11))
        if n <= 256 or (blocked_seconds < _COMPILED_SECONDS and n * d < _ALWAYS_COMPILED_CELLS):
            return "blocked"
        return "compiled tree" if self._suits_a_tree() else "pruned"

    def _suits_a_tree(self) -> bool:
        n, d = self.X.shape
        return bool(d <= 0.65 * np.log2(n))

    def tuning(self, k: int) -> tuple[Effort | None, float]:
        """The effort of a search for k neighbours, None if it is exact, and its measured recall."""
        is_small = self.X.shape[0] < _FEWEST_APPROXIMATE_ROWS
        if self.recall == 1 or is_small or sparse.issparse(self.X) or self._suits_a_tree():
            return None, 1.0
        if k not in self._tuned:
            self._tuned[k] = tune(self._structure("pruned"), k, self.recall)
        return self._tuned[k]

    def nearest(self, Q: Any, k: int, exact: bool = False) -> tuple[np.ndarray, np.ndarray]:
        """Distances and row numbers, (q, k), nearest first."""
        effort = None if exact else self.tuning(k)[0]
        structure = self._structure("pruned" if effort else self.method(Q.shape[0]))
        distances, rows = np.empty((Q.shape[0], k)), np.empty((Q.shape[0], k), np.intp)
        for batch in row_blocks(Q.shape[0], 2**15):
            found = structure.nearest(Q[batch], k, effort) if effort else structure.nearest(Q[batch], k)
            distances[batch], rows[batch] = found
        return distances, rows

    def widening(
        self, Q: Any, k: int, is_complete: Callable[[np.ndarray], np.ndarray], exact: bool = False
    ) -> Iterator[tuple[np.ndarray, np.ndarray, np.ndarray]]:
        """Search ever wider, from k, until `is_complete(distances)` holds for each query or no row is left.

        Yields (queries, distances, rows) in pieces of bounded size, each query once.
        """
        n_rows, pending = self.X.shape[0], np.arange(Q.shape[0])
        while len(pending):
            k, unfinished = min(k, n_rows), []
            for batch in row_blocks(len(pending), _BATCH_CELLS // max(4 * k, Q.size // Q.shape[0])):
                queries = pending[batch]
                distances, rows = self.nearest(Q[queries], k, exact)
                done = is_complete(distances) | (k == n_rows)
                unfinished.append(queries[~done])
                if done.any():
                    yield queries[done], distances[done], rows[done]
            pending, k = np.concatenate(unfinished), max(3 * k, 16)

    def within(self, Q: Any, radius: float) -> Any:
        """A CSR array whose line i holds the distances from Q[i] up to `radius`, nearest first. It is exact."""
        if not sparse.issparse(self.X) and self.X.shape[1] <= _MOST_RADIUS_TREE_COLUMNS:
            return self._lines(*self._structure("SciPy tree").within(Q, radius))
        method = self.method(Q.shape[0])
        # Where bounds do not prune, one pass over all pairs is quicker than asking for ever more neighbours.
        is_unpruned = method == "pruned" and not self.manhattan and self._structure("frame").basis is None
        if method == "blocked" or is_unpruned:
            return self._lines(*self._structure("blocked").within(Q, radius))
        pilot = self._within(Q[:: -(-Q.shape[0] // 64)], radius, 16)
        if Q.shape[0] <= 64:
            return pilot
        return self._within(Q, radius, int(np.quantile(np.diff(pilot.indptr), 0.8)) + 2)

    def _within(self, Q: Any, radius: float, k: int) -> Any:
        pieces = []
        for queries, distances, rows in self.widening(Q, k, lambda found: found[:, -1] > radius, exact=True):
            inside = distances <= radius
            pieces.append((queries, inside.sum(axis=1), distances[inside], rows[inside]))
        queries, counts, distances, rows = map(np.concatenate, zip(*pieces, strict=True))
        return self._lines(counts, distances, rows)[np.argsort(queries)]

    def _lines(self, counts: np.ndarray, distances: np.ndarray, rows: np.ndarray) -> Any:
        starts = np.append(0, np.cumsum(counts))
        return sparse.csr_array((distances, rows, starts), (len(counts), self.X.shape[0]))

    def _structure(self, part: str) -> Any:
        if part not in self._built:
            self._built[part] = self._build(part)
        return self._built[part]

    def _build(self, part: str) -> Any:
        X, manhattan = self.X, self.manhattan
        match part:
            case "SciPy tree":
                return SciPyTree(X, manhattan)
            case "compiled tree":
                return CompiledTree(X, manhattan)
            case "frame":
                return best_frame(X, Frame.plain(X, self.magnitude, manhattan))
            case "pruned":
                return Cells(X, self._structure("frame"))
        if manhattan:
            return Manhattan(X)
        if sparse.issparse(X):
            return SparseEuclidean(X)
        return DenseEuclidean(X, Frame.plain(X, self.magnitude, manhattan))
