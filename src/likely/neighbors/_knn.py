"""K-nearest-neighbour models that choose K by leave-one-out error."""

from typing import Any

import numpy as np
from scipy import sparse

from likely.compute import threads
from likely.distributions import Categorical, Classifier, Quantiles, Regressor, ResidualShape
from likely.neighbors._knn_base import KNN, first_least
from likely.neighbors._metric import ARRAY_OPTIONS
from likely.neighbors._points import has_classmates
from likely.neighbors._shares import ShareCalibration, indicators
from likely.neighbors._votes import Nearest, Neighborhoods

_SPREAD_NEIGHBORS = 10


class KNNClassifier(KNN, Classifier):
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
                self.calibration_ = ShareCalibration.untested(len(self.classes_))
                return self
            # A few lone rows show how often a rare class turns up. Many would say that no neighbour can be trusted.
            if testable.mean() < 0.75:
                cases = cases.take(testable)
            held_out, blocks = self._choose(points, cases, strata=cases.target)
            self.calibration_ = ShareCalibration.fit(
                self._summaries(blocks), held_out.target, held_out.weight
            )
        return self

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


class KNNRegressor(KNN, Regressor):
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

    def predict(self, X: Any) -> np.ndarray:
        """The mean of each row's predictive distribution."""
        mean, variance = self._summaries_near(X).T
        return self.shape_.mean(*self._mean_and_scale(mean, variance))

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


def _base_variance(residuals: np.ndarray, variance: np.ndarray, count: np.ndarray) -> float:
    """What to add to the neighbours' variance so that its root best follows the residuals, by Laplace likelihood."""
    options = max(np.average(variance, weights=count), 1e-24) * np.geomspace(1e-3, 100, 11)
    scales = np.sqrt(variance + options[:, None])
    mean_size = np.average(np.abs(residuals) / scales, axis=1, weights=count)
    return float(options[first_least(mean_size * np.exp(np.average(np.log(scales), axis=1, weights=count)))])
