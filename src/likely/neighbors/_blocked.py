"""Plain search, a block of queries at a time, with no compiled code.

Matrix products give every distance up to rounding. The rows that could be among the nearest,
given that rounding, are then measured directly.
"""

from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from likely.compute import Rows, map_rows, parallel_map, row_blocks
from likely.neighbors._frame import Frame

_BLOCK_PAIRS = 2**20
_LARGEST_GROUP = 64


class Scores(NamedTuple):
    """A score plus the query's norm is a distance (squared, if Euclidean), up to `margins` and a share `slack`."""

    values: np.ndarray  # (q, n)
    norms: Any = 0.0
    margins: Any = 0.0
    slack: float = 0.0

    def contenders(self, k: int) -> tuple[np.ndarray, np.ndarray]:
        """Pairs of a query and a row, in the order of the queries, that include the k nearest and their ties.

        Selecting among all the scores would cost more than computing them. So rows are dealt into groups, whose
        least scores take one quick pass: the k-th least of those is no less than the k-th least score.
        """
        n_queries, n_rows = self.values.shape
        size = int(np.clip(np.sqrt(n_rows / k) / 2, 1, _LARGEST_GROUP))
        n_groups = n_rows // size
        dealt, rest = np.split(self.values, [n_groups * size], axis=1)
        leasts = dealt.reshape(n_queries, size, n_groups).min(axis=1)
        np.minimum(leasts[:, : rest.shape[1]], rest, out=leasts[:, : rest.shape[1]])
        kth = np.partition(leasts, k - 1, axis=1)[:, k - 1]
        # The greatest score of a true neighbour, if it and the k-th score erred in opposite ways.
        limits = (kth + 3 * self.margins + 6 * self.slack * np.abs(kth + self.norms)).astype(kth.dtype)
        queries, groups = np.divmod(np.flatnonzero(leasts <= limits[:, None]), n_groups)
        if 8 * len(queries) > leasts.size:
            return np.divmod(np.flatnonzero(self.values <= limits[:, None]), n_rows)
        rows = groups[:, None] + np.arange(0, n_rows, n_groups)
        scores = self.values.take(rows + n_rows * queries[:, None], mode="clip")
        kept = np.flatnonzero((scores <= limits[queries, None]) & (rows < n_rows))
        return queries[kept // rows.shape[1]], rows.take(kept)


class Blocked:
    """A subclass gives scores that order rows as their distances do, up to a margin."""

    X: Any

    def scores(self, Q: Any) -> Scores:
        raise NotImplementedError

    def measure(self, Q: Any, queries: np.ndarray, rows: np.ndarray, scores: np.ndarray) -> np.ndarray:
        """The distance from each Q[queries[i]] to X[rows[i]], whose score is scores[i]."""
        raise NotImplementedError

    def nearest(self, Q: Any, k: int) -> tuple[np.ndarray, np.ndarray]:
        n_rows = self.X.shape[0]
        size = min(max(_BLOCK_PAIRS // n_rows, 32), max(8 * _BLOCK_PAIRS // n_rows, 1))
        return map_rows(
            lambda chunk: self._nearest_to_block(chunk[0].astype(np.float64), k), Rows(Q, size=size)
        )

    def _nearest_to_block(self, Q: Any, k: int) -> tuple[np.ndarray, np.ndarray]:
        scores = self.scores(Q)
        queries, rows = scores.contenders(k)
        measured = self.measure(Q, queries, rows, scores.values[queries, rows])
        counts, kept = np.bincount(queries), np.ones(len(rows), bool)
        starts = np.cumsum(counts) - counts
        # One query with thousands of ties would widen the lines of all the others.
        for query in np.flatnonzero(counts > 4 * k + 128):
            line = slice(starts[query], starts[query] + counts[query])
            kept[line][np.lexsort((rows[line], measured[line]))[k:]] = False
            counts[query] = k
        used = np.arange(counts.max()) < counts[:, None]
        distances, candidates = np.full(used.shape, np.inf), np.full(used.shape, -1)
        distances[used], candidates[used] = measured[kept], rows[kept]
        return least(distances, candidates, k)


class DenseEuclidean(Blocked):
    def __init__(self, X: np.ndarray, frame: Frame) -> None:
        self.X = X
        self.frame, self.terms = frame, np.empty((frame.stage_ends[-1] + 1, len(X)), np.float32)

        def fill(block: slice) -> None:
            self.terms[:, block] = frame.terms(X[block]).T

        parallel_map(fill, row_blocks(len(X), max(64, 2**16 // X.shape[1])))

    def scores(self, Q: np.ndarray) -> Scores:
        _, factors, norms, margins = self.frame.query_terms(Q)
        return Scores(factors @ self.terms, norms, margins, self.frame.slack)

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
        self.is_common = np.bincount(X.indices, minlength=X.shape[1]) > 0.12 * X.shape[0]
        self.norms = X.power(2).sum(axis=1)
        self.common = np.vstack([X[:, self.is_common].toarray().T, self.norms])
        rare = sparse.csr_array(
            (X.data * ~self.is_common[X.indices], X.indices, X.indptr), X.shape, copy=True
        )
        rare.eliminate_zeros()
        self.rare_by_column = rare.T.tocsr()

    def scores(self, Q: Any) -> Scores:
        factors = -2 * Q
        scores = np.column_stack([factors[:, self.is_common].toarray(), np.ones(Q.shape[0])]) @ self.common
        scores += (factors @ self.rare_by_column).toarray()
        norms, slack = Q.power(2).sum(axis=1), (self.X.shape[1] + 16) * 2.0**-51
        return Scores(scores, norms, 3 * slack * norms, slack)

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

    def scores(self, Q: Any) -> Scores:
        from sklearn.metrics.pairwise import manhattan_distances

        return Scores(manhattan_distances(Q, self.X))

    def measure(self, Q: Any, queries: np.ndarray, rows: np.ndarray, scores: np.ndarray) -> np.ndarray:
        return scores


def least(values: np.ndarray, rows: np.ndarray, k: int) -> tuple[np.ndarray, np.ndarray]:
    """The k least values in each line, and their rows; equal values go by row number."""
    order = np.argsort(values, axis=1)
    ranked = np.take_along_axis(values, order[:, : k + 1], axis=1)
    tied = np.flatnonzero((ranked[:, 1:] == ranked[:, :-1]).any(axis=1, where=np.isfinite(ranked[:, 1:])))
    order[tied] = np.lexsort((rows[tied], values[tied]))  # several times slower than argsort
    return ranked[:, :k], np.take_along_axis(rows, order[:, :k], axis=1)
