"""What the K-nearest-neighbour models share: the index, the choice of K by leave-one-out error, and its cost."""

from collections.abc import Callable, Iterable
from typing import Any

import numpy as np
from scipy import sparse
from sklearn.base import BaseEstimator

from likely.compute import map_reduce, parallel_iter, threads
from likely.errors import InputError
from likely.neighbors._index import NeighborIndex
from likely.neighbors._metric import ARRAY_OPTIONS, as_floats, check_count, checked_magnitude
from likely.neighbors._points import Cases, distinct_rows, gather_cases, sample_cases
from likely.neighbors._votes import (
    HeldOut,
    Nearest,
    Neighborhoods,
    nearest_points,
    neighborhoods,
    squared_errors,
)
from likely.selection import Curve

_POWERS = {"auto": (0, 1, 2, 4, 8, 16), "uniform": (0,), "distance": (1, 2, 4, 8, 16)}
_MOST_HELD_OUT = 4000
_MOST_NEIGHBORS = 512


class KNN(BaseEstimator):
    _score_name: str
    sums_: Any
    _query_data: Callable[..., Any]

    def __init__(
        self,
        n_neighbors: int | str = "auto",
        *,
        weights: str = "auto",
        metric: str = "euclidean",
        recall: float = 1.0,
        n_jobs: int | None = None,
    ) -> None:
        self.n_neighbors = n_neighbors
        self.weights = weights
        self.metric = metric
        self.recall = recall
        self.n_jobs = n_jobs

    def kneighbors(self, X: Any, n_neighbors: int | None = None) -> tuple[np.ndarray, np.ndarray]:
        """Distances to the nearest training rows, and their row numbers. Of copies, only the first is listed."""
        X = self._query_data(X, **ARRAY_OPTIONS)
        with threads(self.n_jobs):
            distances, points = self.index_.query(
                X, self.n_neighbors_ if n_neighbors is None else n_neighbors
            )
        return distances, self.first_rows_[points]

    def _lines(self, targets: np.ndarray) -> Any:
        """The line of sums of one row with each of these targets."""
        raise NotImplementedError

    def _truth(self, targets: np.ndarray) -> np.ndarray:
        """What a perfect average would be."""
        raise NotImplementedError

    def _index_cases(
        self, X: Any, y: np.ndarray, weight: np.ndarray | None, given_weight: Any
    ) -> tuple[Any, Cases]:
        """Index the distinct points of X, and return them with their cases."""
        if not isinstance(self.weights, str) or self.weights not in _POWERS:
            raise InputError(f"weights must be one of {', '.join(_POWERS)}, not {self.weights!r}.")
        if self.n_neighbors != "auto":
            check_count("n_neighbors", self.n_neighbors, X.shape[0])
        X = as_floats(X)
        checked_magnitude(X)
        first, point_of_row = distinct_rows(X)
        points = X if len(first) == X.shape[0] else X[first]
        self.index_ = NeighborIndex(self.metric, self.recall).fit(points)
        self.first_rows_ = first
        if (given := np.asarray(given_weight)).ndim:
            self.first_rows_ = np.flatnonzero(given)[first]  # rows of weight 0 have been dropped
        return points, gather_cases(points, point_of_row, y, weight)

    def _sums(self, cases: Cases) -> Any:
        """The line of sums of each point."""
        members = sparse.csr_array((cases.weight, (cases.point, np.arange(len(cases.point)))))
        return members @ self._lines(cases.target)

    def _choose(self, points: Any, cases: Cases, strata: np.ndarray) -> tuple[Cases, list[Neighborhoods]]:
        """Set K and the weighting. Returns those of `cases` that were held out, and their neighbourhoods."""
        n_points = points.shape[0]
        cases = sample_cases(points, cases, strata, _MOST_HELD_OUT)
        whole = np.isinf(cases.left_out)
        taken = sparse.diags_array(np.where(whole, 0, cases.left_out)) @ self._lines(cases.target)
        held_out, powers = HeldOut(cases.point, whole, taken), _POWERS[self.weights]
        most = max(1, n_points - bool(whole.all()))
        if is_fixed := self.n_neighbors != "auto":
            k = min(int(self.n_neighbors), n_points)
            reach = self._reach(k)
        else:
            reach = min(most, 32 if len(cases.point) > 1000 else 128)
        while True:
            blocks = neighborhoods(self.index_, points[cases.point], reach, self.sums_, held_out)
            self.softening_ = _softening(blocks)
            errors = self._errors(blocks, cases, powers)
            still_falling = errors[:, reach // 2 :].min() < 0.995 * errors[:, : max(1, reach // 2)].min()
            if is_fixed or not still_falling or reach >= min(most, _MOST_NEIGHBORS):
                break
            reach = min(most, 4 * reach)
        line = first_least(errors[:, k - 1] if is_fixed else errors.min(axis=1))
        self.power_ = powers[line]
        self.n_neighbors_ = k if is_fixed else first_least(errors[line]) + 1
        self.selection_: Any = Curve(
            "n_neighbors", np.arange(1, reach + 1), errors[line], self._score_name, self.n_neighbors_
        )
        return cases, blocks

    def _trust_the_nearest(self, points: Any) -> None:
        """Set K and the weighting where nothing can be held out."""
        n_points = points.shape[0]
        self.n_neighbors_ = 1 if self.n_neighbors == "auto" else min(int(self.n_neighbors), n_points)
        self.power_, self.selection_ = _POWERS[self.weights][-1], None
        self.softening_ = _softening(nearest_points(self.index_, points, min(2, n_points), self.sums_))

    def _errors(self, blocks: list[Neighborhoods], cases: Cases, powers: tuple[int, ...]) -> np.ndarray:
        def of_block(block: Neighborhoods) -> np.ndarray:
            truth = self._truth(cases.target[block.queries])
            return squared_errors(block, truth, cases.weight[block.queries], powers, self.softening_)

        return map_reduce(of_block, blocks) / cases.weight.sum()

    def _reach(self, k: int) -> int:
        """How many neighbours a prediction from k of them reads."""
        return k

    def _summary(self, block: Neighborhoods | Nearest) -> np.ndarray:
        return block.average(self.n_neighbors_, self.power_, self.softening_)

    def _summaries(self, blocks: Any) -> np.ndarray:
        """A line for each query, in their order."""
        queries, lines = zip(
            *parallel_iter(lambda block: (block.queries, self._summary(block)), blocks), strict=True
        )
        return np.concatenate(lines)[np.argsort(np.concatenate(queries))]

    def _summaries_near(self, X: Any) -> np.ndarray:
        X = self._query_data(X, **ARRAY_OPTIONS)
        with threads(self.n_jobs):
            return self._summaries(nearest_points(self.index_, X, self._reach(self.n_neighbors_), self.sums_))

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        return tags


def _softening(blocks: Iterable[Neighborhoods | Nearest]) -> float:
    """A quarter of the usual distance to the nearest other point. It keeps an exact match's weight finite."""
    nearest = np.concatenate(
        [np.min(b.distances, axis=0, where=b.distances > 0, initial=np.inf) for b in blocks]
    )
    nearest = nearest[np.isfinite(nearest)]
    return float(np.median(nearest)) / 4 if len(nearest) else 1.0


def first_least(errors: np.ndarray) -> int:
    """The first error that is the least, up to rounding."""
    return int(np.argmax(errors <= errors.min() * (1 + 1e-9) + 1e-24))


def neighbors_cost(n_rows: int, n_columns: int, n_outputs: int) -> float:
    """Seconds on one core to fit on `n_rows` and predict for a quarter as many. `n_outputs` counts classes."""
    held_out = min(n_rows, _MOST_HELD_OUT)
    n_queries = 1.5 * held_out + n_rows / 4  # some fits widen their search
    per_query = n_rows * (1e-10 + 1.4e-11 * n_columns) + 1e-5 + 3e-7 * n_columns
    return 0.02 + n_queries * per_query + held_out * 1e-6 * (n_outputs + 10)
