"""`KernelDensity`: a Gaussian kernel on every row."""

from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, DensityMixin
from sklearn.utils.validation import check_is_fitted

from likely.compute import row_counts, threads
from likely.distributions import check_weights, validated
from likely.errors import InputError, whole_number
from likely.mixtures._bandwidth import Points, log_density, refine, try_multiples
from likely.mixtures._encoding import FARTHEST, measure
from likely.mixtures._shell import generator
from likely.selection import Curve

_LEFT_OUT_TO_START, _MOST_LEFT_OUT, _MOST_POINTS = 500, 2000, 20_000
_ROWS_FOR_A_BANDWIDTH = 20
_WIDTH_OF_CONSTANT = 1e-3


class KernelDensity(DensityMixin, BaseEstimator):
    """A Gaussian kernel density estimate whose bandwidths maximise the leave-one-out likelihood.

    One multiple of the columns' standard deviations is searched first. With 20 rows for each column, EM
    then gives each its own. A row's copies are left out with it, and no bandwidth goes below the rounding
    of its column, so ties do not shrink it to zero. At most 2,000 rows are left out in turn; beyond 20,000
    the bandwidth is found on that many and scaled by n ** (-1 / (d + 4)). Densities are exact.

    Parameters
    ----------
    bandwidth : "auto", float or array of one for each column
        The kernel's standard deviation, in the columns' own units.
    n_jobs : int or None
        Threads; all usable cores by default.

    Attributes
    ----------
    bandwidth_ : ndarray of shape (d,)
    selection_ : Curve or None
        The leave-one-out log density for each multiple of the standard deviations.

    Examples
    --------
    >>> model = KernelDensity().fit(np.random.default_rng(0).normal(size=(500, 1)))
    >>> np.exp(model.score_samples([[0.0], [4.0]])).round(1).tolist()
    [0.4, 0.0]
    """

    def __init__(self, bandwidth: Any = "auto", *, n_jobs: int | None = None) -> None:
        self.bandwidth = bandwidth
        self.n_jobs = n_jobs

    def fit(self, X: Any, y: Any = None, sample_weight: Any = None) -> Self:
        """`X` holds numbers with no blanks; `Mixture` takes other columns. `y` is ignored."""
        X = validated(self, X, dtype=np.float64)
        weight = check_weights(sample_weight, len(X))
        if weight is not None:
            X, weight = X[weight > 0], weight[weight > 0]
        self.rows_, copy_of = np.unique(X, axis=0, return_inverse=True)
        self.row_weights_ = np.bincount(copy_of.ravel(), row_counts(weight, len(X)))
        self.selection_: Curve | None = None
        self.centre_ = self.rows_[0] + np.average(
            self.rows_ - self.rows_[0], axis=0, weights=self.row_weights_
        )
        with threads(self.n_jobs):
            is_auto = isinstance(self.bandwidth, str) and self.bandwidth == "auto"
            self.bandwidth_ = self._search() if is_auto else self._given()
        return self

    def _given(self) -> np.ndarray:
        given, d = np.asarray(self.bandwidth), self.n_features_in_
        if (
            given.dtype.kind not in "iuf"
            or given.shape not in ((), (d,))
            or not ((given > 0) & (given < np.inf)).all()
        ):
            raise InputError(
                f'bandwidth must be "auto", a positive number or one for each column, not {self.bandwidth!r}.'
            )
        return np.full(d, given, float)

    def _search(self) -> np.ndarray:
        n, varies = len(self.rows_), (self.rows_ != self.rows_[0]).any(axis=0)
        if n < 2:
            raise InputError(
                "No bandwidth can be chosen from 1 sample, or copies of it. Give bandwidth a number."
            )
        columns = self.rows_.T[varies]
        centre, sd, floor = np.array(
            [measure(np.unique(each), each, self.row_weights_) for each in columns]
        ).T
        kept, least = np.random.default_rng(0).permutation(n)[:_MOST_POINTS], np.sqrt(floor)
        points = Points((columns.T[kept] - centre) / sd, self.row_weights_[kept])
        left_out, rate = np.arange(min(n, _MOST_LEFT_OUT)), -1 / (len(sd) + 4)
        is_refined = n >= _ROWS_FOR_A_BANDWIDTH * len(sd)
        tried_on = left_out[:_LEFT_OUT_TO_START] if is_refined else left_out
        multiples, scores = try_multiples(points, tried_on, len(kept) ** rate, least)  # from Scott's rule
        chosen = float(multiples[scores.argmax()])
        order = multiples.argsort()
        self.selection_ = Curve(
            "bandwidth / sd", multiples[order], scores[order] - np.log(sd).sum(), "log_density", chosen
        )
        found = np.maximum(chosen, least)
        if is_refined:
            found = refine(points, left_out, found, least)
        bandwidth = _WIDTH_OF_CONSTANT * np.maximum(np.abs(self.centre_), 1)
        bandwidth[varies] = np.maximum(found * (n / len(kept)) ** rate, least) * sd
        return bandwidth

    def score_samples(self, X: Any) -> np.ndarray:
        """The log density of each row."""
        check_is_fitted(self)
        X = validated(self, X, dtype=np.float64, reset=False)
        with np.errstate(over="ignore"):
            reach = FARTHEST * self.bandwidth_
        with threads(self.n_jobs):
            points = Points(self.rows_ - self.centre_, self.row_weights_)
            return log_density(points, self.bandwidth_, (X - self.centre_).clip(-reach, reach))

    def score(self, X: Any, y: Any = None) -> float:
        """The mean log density."""
        return float(self.score_samples(X).mean())

    def sample(self, n_samples: int = 1, random_state: Any = None) -> np.ndarray:
        """New rows, (n_samples, d)."""
        check_is_fitted(self)
        whole_number("n_samples", n_samples)
        rng = generator(random_state)
        centres = rng.choice(self.rows_, n_samples, p=self.row_weights_ / self.row_weights_.sum())
        return rng.normal(centres, self.bandwidth_)
