"""Logistic regression for two or more classes."""

from typing import Any, Self

import numpy as np
from scipy import special

from likely.compute import threads
from likely.distributions import Categorical, Classifier
from likely.linear._fitting import Training, fit_design, make_design
from likely.linear._likelihoods import Bernoulli, Softmax
from likely.linear._results import Fit, Penalty
from likely.linear._shell import LinearModel
from likely.linear._spread import Spread


class LogisticClassifier(LinearModel, Classifier):
    _unbounded_cause = "The classes are separable"

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        penalty = self._penalty()
        X, codes, weight = self._training_data(X, y, sample_weight, **self._input_options)
        self._fit_targets(X, weight, lambda data: [_fit_classes(data, codes, len(self.classes_), penalty)])
        return self

    def predict_dist(self, X: Any) -> Categorical:
        X = self._query_data(X, **self._input_options)
        if len(self.classes_) == 1:
            return Categorical(np.ones((X.shape[0], 1)), self.classes_)
        with threads(self.n_jobs):
            return Categorical(self.models_[0].mean(X, _probabilities), self.classes_)

    @property
    def coef_(self) -> np.ndarray:
        return self.models_[0].fits[0].coef

    @property
    def intercept_(self) -> np.ndarray:
        return self.models_[0].fits[0].intercept


def _fit_classes(data: Training, codes: np.ndarray, n_classes: int, penalty: Penalty) -> Fit:
    if n_classes == 1:
        return constant_fit(data, penalty)
    likelihood = Bernoulli() if n_classes == 2 else Softmax(n_classes)
    return fit_design(make_design(data, codes, None, likelihood.n_outputs, penalty), likelihood, penalty)[0]


def constant_fit(data: Training, penalty: Penalty, intercept: float = 0.0) -> Fit:
    """For a target that never varies."""
    zeros = np.zeros(data.X.shape[1])
    spread = Spread(zeros, None, None, zeros, 0.0, 0.0)
    return Fit(zeros[None], np.array([intercept]), spread, penalty.alpha or 0.0, 1.0, 0.0)


def moderation(fit: Fit, X: Any) -> np.ndarray:
    base = 8 / np.pi + 2 * fit.typical_variance
    return np.sqrt(np.minimum((base + fit.typical_variance) / (base + fit.spread.variance(X)), 1))


def _probabilities(fit: Fit, X: Any) -> np.ndarray:
    logits = (fit.predictor(X) + fit.intercept) * moderation(fit, X)[:, None]
    return (
        special.expit(np.hstack([-logits, logits])) if len(fit.coef) == 1 else special.softmax(logits, axis=1)
    )
