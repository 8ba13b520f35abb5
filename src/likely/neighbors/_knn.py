"""K-nearest-neighbour models that choose K by leave-one-out error."""

from collections.abc import Callable, Iterable
from typing import Any

import numpy as np
from scipy import sparse
from sklearn.base import BaseEstimator

from likely.compute import map_reduce, parallel_iter, threads
from likely.distributions import Categorical, Classifier, Quantiles, Regressor, ResidualShape
from likely.errors import InputError
from likely.neighbors._index import NeighborIndex
from likely.neighbors._metric import ARRAY_OPTIONS, as_floats, check_count, checked_magnitude
from likely.neighbors._points import Cases, distinct_rows, gather_cases, has_classmates, sample_cases
from likely.neighbors._shares import ShareCalibration, indicators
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
_SPREAD_NEIGHBORS = 10


class _KNN(BaseEstimator):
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
        if self.weights not in _POWERS:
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
        line = _first_least(errors[:, k - 1] if is_fixed else errors.min(axis=1))
        self.power_ = powers[line]
        self.n_neighbors_ = k if is_fixed else _first_least(errors[line]) + 1
        self.selection_: Any = Curve(
            "n_neighbors", np.arange(1, reach + 1), errors[line], self._score_name, self.n_neighbors_
        )
        return cases, blocks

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


class KNNClassifier(_KNN, Classifier):
    """Calibrated class probabilities from the votes of the nearest rows.

    K and the weighting by distance minimise the leave-one-out Brier score of the votes, which one search
    gives for every K. The same held-out votes calibrate the probabilities. Above 4,000 distinct rows, that
    many are held out in turn. Tied neighbours share their vote, and copies of a row are one heavier neighbour.

    Parameters
    ----------
    n_neighbors : int or "auto"
    weights : {"auto", "uniform", "distance"}
        "distance" weighs a neighbour by a power of 1 / distance; "auto" does so where it scores better.
    metric, recall, n_jobs
        As in `NeighborIndex`.

    Attributes
    ----------
    n_neighbors_ : int
    power_ : int
        The power of 1 / distance; 0 for equal votes.
    selection_ : Curve or None
        The leave-one-out Brier score for each K, at that power. With one row a class nothing can be held out:
        it is then None, K is 1, and the probabilities are not calibrated.

    Examples
    --------
    >>> model = KNNClassifier(1).fit([[-1.0], [1.0]], ["a", "b"])
    >>> model.predict_proba([[0.0]])
    array([[0.5, 0.5]])
    """

    _score_name = "leave-one-out Brier score"

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> "KNNClassifier":
        X, codes, weight = self._training_data(X, y, sample_weight, **ARRAY_OPTIONS)
        with threads(self.n_jobs):
            points, cases = self._index_cases(X, codes, weight, sample_weight)
            self.sums_, testable = self._sums(cases), has_classmates(cases)
            if not testable.any():
                self._trust_the_nearest(points)
                return self
            # A few lone rows show how often a rare class turns up. Many would say that no neighbour can be trusted.
            if testable.mean() < 0.75:
                cases = cases.take(testable)
            held_out, blocks = self._choose(points, cases, strata=cases.target)
            self.calibration_ = ShareCalibration.fit(
                self._summaries(blocks), held_out.target, held_out.weight
            )
        return self

    def _trust_the_nearest(self, points: Any) -> None:
        """With one row a class, there is nothing to choose or calibrate by."""
        n_points = points.shape[0]
        self.n_neighbors_ = 1 if self.n_neighbors == "auto" else min(int(self.n_neighbors), n_points)
        self.power_, self.selection_ = _POWERS[self.weights][-1], None
        self.softening_ = _softening(nearest_points(self.index_, points, min(2, n_points), self.sums_))
        self.calibration_ = ShareCalibration.untested(len(self.classes_))

    def predict_dist(self, X: Any) -> Categorical:
        shares = self.vote_shares(X)
        return Categorical(self.calibration_(shares), self.classes_)

    def vote_shares(self, X: Any) -> np.ndarray:
        """Each class's share of the neighbours' votes, before calibration."""
        return self._summaries_near(X)

    def _lines(self, targets: np.ndarray) -> Any:
        lines = sparse.hstack(
            [np.ones((len(targets), 1)), indicators(targets, len(self.classes_))], format="csr"
        )
        return lines.toarray() if len(self.classes_) <= 32 else lines

    def _truth(self, targets: np.ndarray) -> np.ndarray:
        return targets[:, None] == np.arange(len(self.classes_))


class KNNRegressor(_KNN, Regressor):
    """Calibrated distributions around the mean of the nearest rows.

    K and the weighting by distance minimise the leave-one-out squared error, as in `KNNClassifier`, whose
    parameters and attributes it shares. The width follows the spread of the neighbours' targets, and the
    shape that of the held-out residuals. `predict` is the mean of that distribution, so it also corrects
    any bias that the residuals show; `neighbor_mean` is the plain average.

    Examples
    --------
    >>> model = KNNRegressor(2).fit([[0.0], [1.0], [5.0]], [10.0, 20.0, 60.0])
    >>> model.neighbor_mean([[0.5]]).round(6)
    array([15.])
    """

    _score_name = "leave-one-out squared error"

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> "KNNRegressor":
        X, y, weight = self._training_data(X, y, sample_weight, **ARRAY_OPTIONS)
        with threads(self.n_jobs):
            points, cases = self._index_cases(X, y, weight, sample_weight)
            # Sums of squares are taken about the centre, and in units of the range, so that they keep their digits.
            self.y_centre_, self.y_scale_ = float(np.median(cases.target)), float(np.ptp(cases.target)) or 1.0
            self.sums_ = self._sums(cases)
            held_out, blocks = self._choose(points, cases, strata=np.zeros(len(cases.point), np.intp))
            self.selection_.scores = self.selection_.scores * self.y_scale_**2
            mean, variance = self._summaries(blocks).T
        self.base_variance_ = _base_variance(
            self._truth(held_out.target)[:, 0] - mean, variance, held_out.weight
        )
        self.shape_ = ResidualShape.fit(
            held_out.target, *self._mean_and_scale(mean, variance), held_out.weight
        )
        return self

    def predict_dist(self, X: Any) -> Quantiles:
        mean, variance = self._summaries_near(X).T
        return self.shape_(*self._mean_and_scale(mean, variance))

    def neighbor_mean(self, X: Any) -> np.ndarray:
        """The weighted mean of the neighbours' targets, before calibration."""
        return self._mean_and_scale(*self._summaries_near(X).T)[0]

    def _mean_and_scale(self, mean: np.ndarray, variance: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        return self.y_centre_ + self.y_scale_ * mean, self.y_scale_ * np.sqrt(variance + self.base_variance_)

    def _lines(self, targets: np.ndarray) -> np.ndarray:
        return self._truth(targets) ** np.arange(3)

    def _truth(self, targets: np.ndarray) -> np.ndarray:
        return (targets[:, None] - self.y_centre_) / self.y_scale_

    def _reach(self, k: int) -> int:
        return min(max(k, _SPREAD_NEIGHBORS), len(self.first_rows_))

    def _summary(self, block: Neighborhoods | Nearest) -> np.ndarray:
        # A few neighbours, or a steep weighting, would often show no spread at all.
        first, second = block.average(self._reach(self.n_neighbors_), min(self.power_, 1), self.softening_).T
        return np.column_stack([super()._summary(block)[:, 0], np.maximum(second - first**2, 0)])


def _softening(blocks: Iterable[Neighborhoods | Nearest]) -> float:
    """A quarter of the usual distance to the nearest other point. It keeps an exact match's weight finite."""
    nearest = np.concatenate(
        [np.min(b.distances, axis=0, where=b.distances > 0, initial=np.inf) for b in blocks]
    )
    nearest = nearest[np.isfinite(nearest)]
    return float(np.median(nearest)) / 4 if len(nearest) else 1.0


def _first_least(errors: np.ndarray) -> int:
    """The first error that is the least, up to rounding."""
    return int(np.argmax(errors <= errors.min() * (1 + 1e-9) + 1e-24))


def _base_variance(residuals: np.ndarray, variance: np.ndarray, count: np.ndarray) -> float:
    """What to add to the neighbours' variance so that its root best follows the residuals, by Laplace likelihood."""
    options = max(np.average(variance, weights=count), 1e-24) * np.geomspace(1e-3, 100, 11)
    scales = np.sqrt(variance + options[:, None])
    mean_size = np.average(np.abs(residuals) / scales, axis=1, weights=count)
    return float(options[_first_least(mean_size * np.exp(np.average(np.log(scales), axis=1, weights=count)))])


def neighbors_cost(n_rows: int, n_columns: int, n_outputs: int) -> float:
    """Seconds on one core to fit on `n_rows` and predict for a quarter as many. `n_outputs` counts classes."""
    held_out = min(n_rows, _MOST_HELD_OUT)
    n_queries = 1.5 * held_out + n_rows / 4  # some fits widen their search
    per_query = n_rows * (1e-10 + 1.4e-11 * n_columns) + 1e-5 + 3e-7 * n_columns
    return 0.02 + n_queries * per_query + held_out * 1e-6 * (n_outputs + 10)
