"""The public index for nearest-neighbour search."""

from collections.abc import Iterator
from functools import cached_property
from itertools import pairwise
from numbers import Real
from typing import Any

import numpy as np
from scipy import sparse
from sklearn.base import BaseEstimator
from sklearn.utils.validation import check_is_fitted

from likely.compute import threads
from likely.distributions import validated
from likely.errors import InputError
from likely.neighbors._metric import (
    ARRAY_OPTIONS,
    FAINT,
    METRICS,
    as_floats,
    check_count,
    checked_magnitude,
    on_unit_sphere,
)
from likely.neighbors._search import Searcher

_TIE = 1e-6  # distances within this share of each other are equal: about what rounding to float32 does
_DEFAULT_K = 10
_LARGEST_COPY_BYTES = 64 << 20


class NeighborIndex(BaseEstimator):
    """Finds the nearest rows of an array, exactly unless `recall` is below 1.

    It chooses among a k-d tree, a search pruned by lower bounds and a plain blocked search.
    Whichever it uses, distances are right to about 12 digits, also far from the origin. Only cosine
    distances among more than 8 million cells of float32, or of short integers, are right to about 1e-7.

    Parameters
    ----------
    metric : {"euclidean", "cosine", "manhattan"}
    recall : float in (0, 1]
        The share of the true neighbours to find. Below 1, the index measures on its own rows how
        little work reaches that share, once for each k.
    n_jobs : int, optional

    Attributes
    ----------
    rows_ : array or CSR array
        The indexed rows. An array above 64 MB is not copied: do not change it while the index is in use.
    recall_ : float
        The measured recall for 10 neighbours; see `measured_recall` for other k.

    Examples
    --------
    >>> index = NeighborIndex().fit([[0.0], [1.0], [3.0]])
    >>> index.query([[2.5]], k=2)
    (array([[0.5, 1.5]]), array([[2, 1]]))
    """

    metric_: str
    rows_: Any

    def __init__(self, metric: str = "euclidean", recall: float = 1.0, *, n_jobs: int | None = None) -> None:
        self.metric = metric
        self.recall = recall
        self.n_jobs = n_jobs

    def fit(self, X: Any, y: None = None) -> "NeighborIndex":
        """Index the rows of X: dense or sparse, of floats or integers."""
        if self.metric not in METRICS:
            raise InputError(f"There is no metric named {self.metric!r}. Use one of: {', '.join(METRICS)}.")
        if not (isinstance(self.recall, Real) and 0 < self.recall <= 1):
            raise InputError(f"recall must be above 0 and at most 1, such as 0.95, not {self.recall!r}.")
        given = validated(self, X, **ARRAY_OPTIONS)
        with threads(self.n_jobs):
            rows = as_floats(given)
            magnitude = checked_magnitude(rows)
            if self.metric == "cosine":
                is_small = 8 * rows.size <= _LARGEST_COPY_BYTES
                rows, magnitude = on_unit_sphere(rows, np.float64 if is_small else rows.dtype), 1.0
            elif 0 < magnitude < FAINT:
                raise InputError(
                    f"No value of X is beyond ±{magnitude:g}, which is too small to square. Rescale X."
                )
            elif rows is given and rows.nbytes <= _LARGEST_COPY_BYTES:
                rows = rows.copy()
        self.metric_, self.rows_ = self.metric, rows
        self._searcher = Searcher(rows, magnitude, self.metric == "manhattan", self.recall)
        return self

    @property
    def recall_(self) -> float:
        check_is_fitted(self)
        return self.measured_recall(min(_DEFAULT_K, self.rows_.shape[0]))

    def measured_recall(self, k: int) -> float:
        """The share of the true k neighbours that were found for a sample of rows; 1 where search is exact."""
        check_is_fitted(self)
        with threads(self.n_jobs):
            return self._searcher.tuning(check_count("k", k, self.rows_.shape[0]))[1]

    def query(self, Q: Any = None, k: int | None = None, *, radius: float | None = None) -> tuple[Any, Any]:
        """Distances and row numbers of the `k` nearest rows (10 by default), or of all within `radius`.

        Both are (n_queries, k) and nearest first; for a radius they are lists with an array for each query.
        Without Q the queries are the indexed rows, and none is its own neighbour.
        """
        if radius is None:
            return self._nearest(Q, _DEFAULT_K if k is None else k)
        found = self._within(Q, k, radius)
        lines = [slice(*ends) for ends in pairwise(found.indptr.tolist())]
        return [found.data[line] for line in lines], [found.indices[line] for line in lines]

    def graph(self, k: int | None = None, *, radius: float | None = None) -> Any:
        """An (n, n) CSR array of the distances from each row to its neighbours. Zero distances are stored."""
        if radius is not None:
            return self._within(None, k, radius)
        distances, rows = self.query(None, k)
        starts = np.arange(0, rows.size + 1, rows.shape[1])
        return sparse.csr_array((distances.ravel(), rows.ravel(), starts), (len(rows), len(rows)))

    def _with_ties(self, Q: Any, k: int) -> Iterator[tuple[np.ndarray, np.ndarray, np.ndarray]]:
        """Pieces of (queries, distances, rows) that hold the k nearest rows and all that tie with the k-th.

        Q has been through scikit-learn's checks. Tied rows get the very same distance.
        """

        def steps_up(distances: np.ndarray) -> Any:
            return distances[:, 1:] > distances[:, :-1] * (1 + _TIE) + self._blur

        for queries, distances, rows in self._searcher.widening(
            self._as_indexed(Q), k + 1 + k // 8, lambda found: steps_up(found[:, k - 1 :]).any(axis=1)
        ):
            if not (is_step := steps_up(distances)).all():
                distances[:, 1:] *= is_step
                distances = np.maximum.accumulate(distances, axis=1)
            yield queries, self._in_metric(distances), rows

    def _nearest(self, Q: Any, k: int) -> tuple[np.ndarray, np.ndarray]:
        check_is_fitted(self)
        n_rows = self.rows_.shape[0]
        with threads(self.n_jobs):
            if Q is not None:
                distances, rows = self._searcher.nearest(self._queries(Q), check_count("k", k, n_rows))
                return self._in_metric(distances), rows
            distances, rows = self._searcher.nearest(
                self.rows_, check_count("k", k, n_rows - 1, "other rows") + 1
            )
        is_other = rows != np.arange(n_rows)[:, None]
        is_other[is_other.all(axis=1), -1] = False  # the row's copies have crowded it out of its own list
        return self._in_metric(distances[is_other].reshape(-1, k)), rows[is_other].reshape(-1, k)

    def _within(self, Q: Any, k: int | None, radius: float) -> Any:
        check_is_fitted(self)
        if k is not None:
            raise InputError("Give k or radius, not both.")
        if not (isinstance(radius, Real) and radius >= 0):
            raise InputError(f"radius must be a number that is not negative, not {radius!r}.")
        reach = np.sqrt(2 * radius) + self._blur if self.metric_ == "cosine" else float(radius)
        with threads(self.n_jobs):
            found = self._searcher.within(self.rows_ if Q is None else self._queries(Q), reach)
        found.data = self._in_metric(found.data)
        if Q is not None:
            return found
        is_other = found.indices != np.repeat(np.arange(found.shape[0]), np.diff(found.indptr))
        starts = found.indptr - np.arange(len(found.indptr))
        return sparse.csr_array((found.data[is_other], found.indices[is_other], starts), found.shape)

    def _queries(self, Q: Any) -> Any:
        return self._as_indexed(validated(self, Q, reset=False, **ARRAY_OPTIONS))

    def _as_indexed(self, Q: Any) -> Any:
        Q = as_floats(Q, dense=not sparse.issparse(self.rows_))
        checked_magnitude(Q)
        return on_unit_sphere(Q, self.rows_.dtype) if self.metric_ == "cosine" else Q

    @property
    def _blur(self) -> float:
        """How far apart rounding can leave two parallel rows, once both are of unit length."""
        if self.metric_ != "cosine":
            return 0.0
        return 2e-7 if self.rows_.dtype == np.float32 else 1e-14

    def _in_metric(self, distances: np.ndarray) -> np.ndarray:
        if self.metric_ != "cosine":
            return distances
        return np.where(distances > self._blur, distances**2 / 2, 0)

    @cached_property
    def _searcher(self) -> Searcher:
        """After loading. The rows are checked again, since compiled code trusts them."""
        rows = as_floats(self.rows_, dense=not sparse.issparse(self.rows_))
        if rows.shape[1:] != (self.n_features_in_ + (self.metric_ == "cosine"),):
            raise InputError("The index is damaged: its rows have the wrong width. Fit it again.")
        return Searcher(rows, checked_magnitude(rows), self.metric_ == "manhattan", self.recall)

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in super().__getstate__().items() if name != "_searcher"}

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        return tags
