"""Plain search, a block of queries at a time, with no compiled code.

Matrix products give every distance up to rounding. The rows that could be among the nearest,
given that rounding, are then measured directly.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse
from sklearn.utils.extmath import safe_sparse_dot

from likely.compute import Rows, map_rows, parallel_map, row_blocks
from likely.neighbors._frame import Frame

_BLOCK_PAIRS = 2**20
_LARGEST_GROUP, _GROUPS_PER_NEIGHBOR = 64, 4


class Scores(NamedTuple):
    """A score plus the query's norm is a distance (squared, if Euclidean), up to `margins` and a share `slack`."""

    values: np.ndarray  # (q, n)
    norms: Any = 0.0
    margins: Any = 0.0
    slack: float = 0.0

    def nearest_pairs(self, k: int) -> np.ndarray:
        """Rising flat positions in `values` that include each query's k nearest rows and their ties.

        Selecting among all the scores would cost more than computing them. So rows are dealt into groups, whose
        least scores take one quick pass: the k-th least of those is no less than the k-th least score.
        """
        n_rows = self.values.shape[1]
        size = min(max(int((n_rows / k) ** 0.5 / 2), 1), _LARGEST_GROUP)
        n_groups = n_rows // size
        leasts = _dealt_minima(self.values, n_groups)
        fewer = _dealt_minima(leasts, min(n_groups, max(64, _GROUPS_PER_NEIGHBOR * k)))
        kth = np.partition(fewer, k - 1, axis=1)[:, k - 1]
        # The greatest score of a true neighbour, if it and the k-th score erred in opposite ways.
        limits = (kth + 3 * self.margins + 6 * self.slack * np.abs(kth + self.norms)).astype(kth.dtype)
        hits = np.flatnonzero(leasts <= limits[:, None])
        if 4 * len(hits) > leasts.size:
            return np.flatnonzero(self.values <= limits[:, None])
        queries = hits // n_groups
        pairs = np.arange(0, n_rows, n_groups)[:, None] + (hits + queries * (n_rows - n_groups))
        is_near = self.values.take(pairs, mode="clip") <= limits[queries]
        is_near[-1] &= pairs[-1] < (queries + 1) * n_rows
        return np.sort(pairs.take(np.flatnonzero(is_near)))

    def pairs_within(self, reach: float) -> np.ndarray:
        """The same for all rows within `reach`, which is in the units of the scores."""
        with np.errstate(over="ignore"):
            limits = np.asarray(reach + self.margins - self.norms, self.values.dtype)
        return np.flatnonzero(self.values <= np.nextafter(limits, np.inf).reshape(-1, 1))


def _dealt_minima(values: np.ndarray, n_groups: int) -> np.ndarray:
    """In each line, the least value of each group, where column j is in group j % n_groups."""
    n_dealt = values.shape[1] // n_groups * n_groups
    leasts = values[:, :n_dealt].reshape(len(values), -1, n_groups).min(axis=1)
    first = leasts[:, : values.shape[1] - n_dealt]
    np.minimum(first, values[:, n_dealt:], out=first)
    return leasts


class Blocked:
    """A subclass gives scores that order rows as their distances do, up to a margin."""

    X: Any

    def scores(self, Q: Any) -> Scores:
        raise NotImplementedError

    def measure(self, Q: Any, queries: np.ndarray, rows: np.ndarray, scores: np.ndarray) -> np.ndarray:
        """The distance from each Q[queries[i]] to X[rows[i]], whose score is scores[i]."""
        raise NotImplementedError

    def reach(self, radius: float) -> float:
        """A score plus norm that no row within `radius` exceeds, apart from the margins."""
        raise NotImplementedError

    def nearest(self, Q: Any, k: int) -> tuple[np.ndarray, np.ndarray]:
        return self._map_blocks(lambda block: self._nearest_to_block(block, k), Q)

    def within(self, Q: Any, radius: float) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """How many rows are within `radius` of each query; then their distances and numbers, nearest first."""

        def search(block: Any) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
            scores = self.scores(block)
            found = self._measured(block, scores, scores.pairs_within(self.reach(radius)))
            return by_query(*found, radius, block.shape[0])

        return self._map_blocks(search, Q)

    def _map_blocks(self, search: Callable[[Any], Any], Q: Any) -> Any:
        n_rows = self.X.shape[0]
        size = min(max(_BLOCK_PAIRS // n_rows, 128), max(8 * _BLOCK_PAIRS // n_rows, 1), 512)
        return map_rows(lambda chunk: search(chunk[0].astype(np.float64)), Rows(Q, size=size))

    def _measured(
        self, Q: Any, scores: Scores, pairs: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The query, the row and the distance of each pair."""
        queries = pairs // self.X.shape[0]
        rows = pairs - queries * self.X.shape[0]
        return queries, rows, self.measure(Q, queries, rows, scores.values.take(pairs))

    def _nearest_to_block(self, Q: Any, k: int) -> tuple[np.ndarray, np.ndarray]:
        scores = self.scores(Q)
        queries, rows, measured = self._measured(Q, scores, scores.nearest_pairs(k))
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
        self.frame, self.terms = frame, np.empty((len(X), frame.stage_ends[-1] + 1), np.float32)

        def fill(block: slice) -> None:
            frame.terms(X[block], out=self.terms[block])

        parallel_map(fill, row_blocks(len(X), max(64, 2**16 // X.shape[1])))

    def scores(self, Q: np.ndarray) -> Scores:
        _, factors, norms, margins = self.frame.query_terms(Q)
        return Scores(factors @ self.terms.T, norms, margins, self.frame.slack)

    def reach(self, radius: float) -> float:
        return radius * radius * self.frame.stretch

    def measure(self, Q: np.ndarray, queries: np.ndarray, rows: np.ndarray, scores: np.ndarray) -> np.ndarray:
        squares = np.empty(len(rows))
        for part in row_blocks(len(rows), max(16, 2**15 // Q.shape[1])):
            gaps = self.X.take(rows[part], axis=0).astype(float, copy=False)
            gaps -= Q.take(queries[part], axis=0)
            np.einsum("ij,ij->i", gaps, gaps, out=squares[part])  # not BLAS, which would part tied rows
        return np.sqrt(squares)


class SparseEuclidean(Blocked):
    def __init__(self, X: Any) -> None:
        self.X, self.slack = X, (X.shape[1] + 16) * 2.0**-51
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
        scores = safe_sparse_dot(factors, self.rare_by_column, dense_output=True)
        common = np.column_stack([factors[:, self.is_common].toarray(), np.ones(Q.shape[0])])
        # A second whole array of scores would be slow to get.
        for rows in row_blocks(scores.shape[1], 2**17 // len(scores)):
            scores[:, rows] += common @ self.common[:, rows]
        norms = Q.power(2).sum(axis=1)
        return Scores(scores, norms, 3 * self.slack * norms, self.slack)

    def reach(self, radius: float) -> float:
        return radius * radius * (1 + 2 * self.slack)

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

    def reach(self, radius: float) -> float:
        return radius

    def measure(self, Q: Any, queries: np.ndarray, rows: np.ndarray, scores: np.ndarray) -> np.ndarray:
        return scores


def least(values: np.ndarray, rows: np.ndarray, k: int) -> tuple[np.ndarray, np.ndarray]:
    """The k least values in each line, and their rows; equal values go by row number."""
    starts = np.arange(0, values.size, values.shape[1])[:, None]
    order = np.argsort(values, axis=1)[:, : k + 1] + starts
    ranked = values.take(order)
    ties = np.flatnonzero((ranked[:, 1:] == ranked[:, :-1]) & (ranked[:, 1:] < np.inf))
    if len(ties):  # lexsort is several times slower than argsort
        tied = np.unique(ties // (ranked.shape[1] - 1))
        order[tied] = np.lexsort((rows[tied], values[tied]))[:, : k + 1] + starts[tied]
    return ranked[:, :k], rows.take(order[:, :k])


def by_query(
    queries: np.ndarray, rows: np.ndarray, distances: np.ndarray, radius: float, n_queries: int
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Of the pairs within `radius`: how many each query has, then their distances and rows, nearest first."""
    queries = queries.astype(np.int16)  # which NumPy sorts by radix
    order = np.argsort(distances)[: np.count_nonzero(distances <= radius)]
    order = order[np.argsort(queries[order], kind="stable")]
    return np.bincount(queries[order], minlength=n_queries), distances[order], rows[order]
