"""Choosing among the tree, the pruned search and the blocked search."""

from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
from scipy import sparse

from likely.compute import Rows, map_rows, row_blocks
from likely.neighbors._blocked import DenseEuclidean, Manhattan, SparseEuclidean
from likely.neighbors._cells import Cells, Effort
from likely.neighbors._frame import Frame
from likely.neighbors._recall import tune

_MOST_TREE_COLUMNS = 6
_COMPILED_SECONDS = 0.15  # shorter work does not repay loading Numba
_ALWAYS_COMPILED_CELLS = 2**24
_FEWEST_APPROXIMATE_ROWS = 4096
_BATCH_CELLS = 2**23


class Tree:
    def __init__(self, X: np.ndarray, manhattan: bool) -> None:
        from scipy.spatial import cKDTree

        self.tree = cKDTree(X, balanced_tree=False, compact_nodes=False)
        self.p = 1 if manhattan else 2

    def nearest(self, Q: np.ndarray, k: int) -> tuple[np.ndarray, np.ndarray]:
        distances, rows = map_rows(lambda chunk: self.tree.query(chunk[0], k, p=self.p), Rows(Q, size=2048))
        return distances.reshape(-1, k), rows.reshape(-1, k)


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
        if d <= _MOST_TREE_COLUMNS:
            return "tree"
        blocked_seconds = n_queries * n * (3e-9 + d * (6e-10 if self.manhattan else 2.5e-11))
        is_long = blocked_seconds > _COMPILED_SECONDS and n > 256
        return "pruned" if is_long or n * d > _ALWAYS_COMPILED_CELLS else "blocked"

    def tuning(self, k: int) -> tuple[Effort | None, float]:
        """The effort of a search for k neighbours, None if it is exact, and its measured recall."""
        n, d = self.X.shape
        if (
            self.recall == 1
            or sparse.issparse(self.X)
            or d <= _MOST_TREE_COLUMNS
            or n < _FEWEST_APPROXIMATE_ROWS
        ):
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
        lines = sparse.csr_array(
            (distances, rows, np.append(0, np.cumsum(counts))), (len(queries), self.X.shape[0])
        )
        return lines[np.argsort(queries)]

    def _structure(self, method: str) -> Any:
        if method not in self._built:
            self._built[method] = self._build(method)
        return self._built[method]

    def _build(self, method: str) -> Any:
        X, manhattan = self.X, self.manhattan
        if method == "tree":
            return Tree(X, manhattan)
        if method == "pruned":
            return Cells(X, Frame.plain(X, self.magnitude, manhattan))
        if manhattan:
            return Manhattan(X)
        return (
            SparseEuclidean(X)
            if sparse.issparse(X)
            else DenseEuclidean(X, Frame.plain(X, self.magnitude, False))
        )
