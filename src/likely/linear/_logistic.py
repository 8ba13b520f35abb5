"""Logistic regression for two or more classes."""

from collections.abc import Callable, Iterable
from functools import partial
from typing import Any, Self

import numpy as np
from scipy import special

from likely.compute import threads
from likely.distributions import Categorical, Classifier
from likely.linear._fitting import Training, fit_design, make_design
from likely.linear._likelihoods import Bernoulli, Likelihood, Softmax
from likely.linear._results import Fit, Penalty
from likely.linear._shell import LinearModel
from likely.linear._streamed import class_refitter


class LogisticClassifier(LinearModel, Classifier):
    """Binary or multinomial logistic regression, with probabilities averaged over the weights' posterior.

    The penalty is the best by approximate leave-one-out along one path. The posterior is Laplace's
    approximation, and the average over it the probit approximation: it softens the probabilities of
    rows that are unlike the training rows, and never changes a fit's most probable class.

    Parameters
    ----------
    penalty : "l2", "l1", "elasticnet" or None
    alpha : float or "auto"
        The fit minimises the total log loss plus `alpha * (l1_ratio * |b|₁ + (1 - l1_ratio) * |b|² / 2)`,
        b being the scaled columns' coefficients. So it is 1 / C of `LogisticRegression`.
    l1_ratio, basis, standardize, n_jobs
        As for `LinearRegressor`.

    Attributes
    ----------
    coef_, intercept_ : ndarray (1, d) and (1,) for two classes, else a row for each class
    alpha_ : float
    selection_ : Curve

    Examples
    --------
    >>> model = LogisticClassifier().fit([[-3], [-2], [-1], [1], [2], [3]], ["a", "a", "a", "b", "b", "b"])
    >>> model.predict_proba([[0]]).round(3)
    array([[0.5, 0.5]])
    """

    _unbounded_cause = "The classes are separable, wholly or in part"

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Fit to the labels `y`. A row of weight 3 counts as three copies."""
        X, codes, weight = self._rows(X, y, sample_weight)
        self._fit_targets(X, weight, partial(self._fit_rows, codes))
        return self

    def fit_stream(self, chunks: Iterable[tuple[Any, ...]]) -> Self:
        """Fit to chunks of `(X, y)` or `(X, y, weight)` that can be iterated again, in bounded memory.

        The weights are fitted to all rows. A sample chooses the penalty and any basis.
        """
        with self._surveyed(chunks, {}, strata=np.asarray) as stream:
            self.classes_ = stream.classes()
            stream = stream.coded(np.arange(len(self.classes_)))
            refitter = class_refitter(self._likelihood(), len(self.classes_))
            self._fit_streamed(stream, partial(self._fit_rows, stream.sample.y), refitter)
        return self

    def _likelihood(self) -> Likelihood:
        return Bernoulli() if len(self.classes_) == 2 else Softmax(len(self.classes_))

    def _fit_rows(self, codes: np.ndarray, data: Training, penalty: Penalty) -> list[Fit]:
        if len(self.classes_) == 1:
            return [Fit.constant(data.X.shape[1], 0.0, penalty)]
        likelihood = self._likelihood()
        design = make_design(data, codes, None, likelihood.n_outputs, penalty)
        return [fit_design(design, likelihood, penalty).fit]

    def predict_dist(self, X: Any) -> Categorical:
        """The probability of each of `classes_`."""
        return self._dist(self._query(X), moderated_logits)

    def predict(self, X: Any) -> np.ndarray:
        """The most probable class. One fit gives it without the cost of the spread."""
        X = self._query(X)
        return self._dist(X, _logits if len(self.models_[0].fits) == 1 else moderated_logits).mode()

    def _dist(self, X: Any, logits: Callable[[Fit, Any], np.ndarray]) -> Categorical:
        if len(self.classes_) == 1:
            return Categorical(np.ones((X.shape[0], 1)), self.classes_)
        with threads(self.n_jobs):
            proba = self.models_[0].mean(X, lambda fit, rows: _probabilities(logits(fit, rows)))
        return Categorical(proba, self.classes_)

    def decision_function(self, X: Any) -> np.ndarray:
        """The log odds of the second class, or with more classes, each one's log probability."""
        scores = np.log(np.maximum(self.predict_proba(X), np.finfo(float).tiny))
        return scores[:, 1] - scores[:, 0] if len(self.classes_) == 2 else scores

    @property
    def coef_(self) -> np.ndarray:
        return self.models_[0].coefficients()[0]

    @property
    def intercept_(self) -> np.ndarray:
        return self.models_[0].coefficients()[1]

    def _outputs(self) -> tuple[str, Any]:
        return "class", self.classes_


def moderated_logits(fit: Fit, X: Any) -> np.ndarray:
    """Log odds (n, intercepts) averaged over the posterior.

    The probit approximation divides them by sqrt(1 + pi v / 8) (MacKay 1992). But the posterior's mean
    lies further out than its mode by that factor at a typical v, so only the excess over it counts.
    Where the typical v is large, Laplace's approximation overstates how v differs between rows, so
    it is also added to the base.
    """
    base, typical = 8 / np.pi + 2 * fit.typical_variance, fit.typical_variance
    factor = np.sqrt((base + typical) / (base + np.maximum(fit.spread.variance(X), typical)))
    return _logits(fit, X) * factor[:, None]


def _logits(fit: Fit, X: Any) -> np.ndarray:
    return fit.predictor(X) + fit.intercept


def _probabilities(logits: np.ndarray) -> np.ndarray:
    return special.expit(logits * [-1, 1]) if logits.shape[1] == 1 else special.softmax(logits, axis=1)
