"""Plain search, a block of queries at a time, with no compiled code.

Matrix products give every distance up to rounding. The rows that could be among the nearest,
given that rounding, are then measured directly.
"""

from typing import Any

import numpy as np
from scipy import sparse

from likely.compute import Rows, map_rows, row_blocks
from likely.neighbors._frame import Frame

_BLOCK_PAIRS = 2**19


class Blocked:
    """A subclass gives scores that order rows as their distances do, up to a margin."""

    X: Any

    def scores(self, Q: Any, k: int) -> tuple[np.ndarray, np.ndarray]:
        """Scores (q, n), and for each query a limit that its k nearest rows do not pass."""
        raise NotImplementedError

    def measure(self, Q: Any, queries: np.ndarray, rows: np.ndarray, scores: np.ndarray) -> np.ndarray:
        """The distance from each Q[queries[i]] to X[rows[i]], whose score is scores[i]."""
        raise NotImplementedError

    def nearest(self, Q: Any, k: int) -> tuple[np.ndarray, np.ndarray]:
        n_rows = self.X.shape[0]
        size = min(max(_BLOCK_PAIRS // n_rows, 32), max(16 * _BLOCK_PAIRS // n_rows, 1))
        return map_rows(
            lambda chunk: self._nearest_to_block(chunk[0].astype(np.float64), k), Rows(Q, size=size)
        )

    def _nearest_to_block(self, Q: Any, k: int) -> tuple[np.ndarray, np.ndarray]:
        scores, limits = self.scores(Q, k)
        queries, rows = np.divmod(np.flatnonzero(scores <= limits[:, None]), scores.shape[1])
        counts = np.bincount(queries)
        used = np.arange(counts.max()) < counts[:, None]
        distances, candidates = np.full(used.shape, np.inf), np.full(used.shape, -1)
        distances[used], candidates[used] = self.measure(Q, queries, rows, scores[queries, rows]), rows
        return least(distances, candidates, k)


class DenseEuclidean(Blocked):
    def __init__(self, X: np.ndarray, frame: Frame) -> None:
        self.X = X
        self.frame, self.terms = frame, map_rows(lambda chunk: frame.terms(chunk[0]), Rows(X))

    def scores(self, Q: np.ndarray, k: int) -> tuple[np.ndarray, np.ndarray]:
        _, factors, norms, margins = self.frame.query_terms(Q)
        scores = factors @ self.terms.T
        return scores, _limits(scores, k, norms, margins, self.frame.slack).astype(np.float32)

    def measure(self, Q: np.ndarray, queries: np.ndarray, rows: np.ndarray, scores: np.ndarray) -> np.ndarray:
        squares = np.empty(len(rows))
        for part in row_blocks(len(rows), max(16, 2**15 // Q.shape[1])):
            gaps = Q.take(queries[part], axis=0)
            gaps -= self.X.take(rows[part], axis=0)
            squares[part] = np.einsum("ij,ij->i", gaps, gaps)
        return np.sqrt(squares)


class SparseEuclidean(Blocked):
    def __init__(self, X: Any) -> None:
        self.X = X
        # A few common columns would take most of a sparse product's time, and BLAS does them far faster.
        self.is_common = np.bincount(X.indices, minlength=X.shape[1]) > 0.08 * X.shape[0]
        self.common = X[:, self.is_common].toarray()
        rare = sparse.csr_array(
            (X.data * ~self.is_common[X.indices], X.indices, X.indptr), X.shape, copy=True
        )
        rare.eliminate_zeros()
        self.rare_by_column = rare.T.tocsr()
        self.norms = X.power(2).sum(axis=1)

    def scores(self, Q: Any, k: int) -> tuple[np.ndarray, np.ndarray]:
        factors = -2 * Q
        scores = factors[:, self.is_common].toarray() @ self.common.T
        scores += (factors @ self.rare_by_column).toarray()
        scores += self.norms
        norms, slack = Q.power(2).sum(axis=1), (self.X.shape[1] + 16) * 2.0**-51
        return scores, _limits(scores, k, norms, 3 * slack * norms, slack)

    def measure(self, Q: Any, queries: np.ndarray, rows: np.ndarray, scores: np.ndarray) -> np.ndarray:
        """Sparse differences are slow, so they are taken only where cancellation cost a score three digits."""
        norms = Q.power(2).sum(axis=1)[queries]
        squares = scores + norms
        unsure = np.flatnonzero(squares < 1e-3 * (norms + self.norms[rows]))
        for part in row_blocks(len(unsure), 2**20 * Q.shape[0] // max(1, Q.nnz)):
            pairs = unsure[part]
            squares[pairs] = (Q[queries[pairs]] - self.X[rows[pairs]]).power(2).sum(axis=1)
        return np.sqrt(squares)


class Manhattan(Blocked):
    def __init__(self, X: Any) -> None:
        self.X = X.astype(np.float64, copy=False)

    def scores(self, Q: Any, k: int) -> tuple[np.ndarray, np.ndarray]:
        from sklearn.metrics.pairwise import manhattan_distances

        scores = manhattan_distances(Q, self.X)
        return scores, _kth(scores, k)

    def measure(self, Q: Any, queries: np.ndarray, rows: np.ndarray, scores: np.ndarray) -> np.ndarray:
        return scores


def _kth(scores: np.ndarray, k: int) -> np.ndarray:
    return np.partition(scores, k - 1, axis=1)[:, k - 1]


def _limits(scores: np.ndarray, k: int, norms: np.ndarray, margins: np.ndarray, slack: float) -> np.ndarray:
    """The greatest score that a true neighbour can have, if it and the k-th score erred in opposite ways."""
    kth = _kth(scores, k)
    return kth + 3 * margins + 6 * slack * np.abs(kth + norms)


def least(values: np.ndarray, rows: np.ndarray, k: int) -> tuple[np.ndarray, np.ndarray]:
    """The k least values in each line, and their rows; equal values go by row number."""
    order = np.argsort(values, axis=1)
    ranked = np.take_along_axis(values, order[:, : k + 1], axis=1)
    tied = np.flatnonzero((ranked[:, 1:] == ranked[:, :-1]).any(axis=1, where=np.isfinite(ranked[:, 1:])))
    order[tied] = np.lexsort((rows[tied], values[tied]))  # several times slower than argsort
    return ranked[:, :k], np.take_along_axis(rows, order[:, :k], axis=1)
