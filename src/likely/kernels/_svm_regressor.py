"""Support vector regression."""

from functools import partial
from typing import Any, Self

import numpy as np

from likely.compute import threads
from likely.distributions import Quantiles, Regressor, ResidualShape
from likely.kernels._machines import assemble
from likely.kernels._rows import distinct_rows, target_scale
from likely.kernels._settings import number_or_auto
from likely.kernels._svm_base import INPUT, SupportVectorMachine, canonical
from likely.kernels._svm_problem import Problem, Setting, calibration_folds, held_out_shares
from likely.kernels._svm_search import Search

_FIRST_EPSILON, _LEAST_EPSILON, _EPSILON_PER_ERROR = 0.1, 0.005, 0.4
# In standard deviations of the target. The first keeps the solver's float32 in range; the others keep
# one wild value from deciding the search, and from moving the mean of every prediction.
_TARGET_REACH, _LARGEST_ERROR, _LARGEST_RESIDUAL = 1e6, 3.0, 20.0


class SVMRegressor(SupportVectorMachine, Regressor):
    """Support vector regression on the standardised target, with a distribution from held-out residuals.

    Parameters
    ----------
    epsilon : "auto" or float
        Errors up to this many standard deviations of the target cost nothing. "auto" follows the
        held-out error when C is searched for, and is otherwise 0.1.

    The other parameters and attributes are those of `SVMClassifier`; the search goes by squared error.

    Examples
    --------
    >>> X = np.linspace(0, 6, 60)[:, None]
    >>> SVMRegressor().fit(X, np.sin(X[:, 0])).predict([[1.0]]).round(1)
    array([0.8])
    """

    def __init__(
        self,
        C: Any = "auto",
        *,
        gamma: Any = "auto",
        epsilon: Any = "auto",
        kernel: str = "rbf",
        standardize: bool = True,
        search_rows: Any = "auto",
        cache_mb: Any = "auto",
        n_jobs: int | None = None,
        random_state: Any = 0,
    ) -> None:
        self.C = C
        self.gamma = gamma
        self.epsilon = epsilon
        self.kernel = kernel
        self.standardize = standardize
        self.search_rows = search_rows
        self.cache_mb = cache_mb
        self.n_jobs = n_jobs
        self.random_state = random_state

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        X, y, weight = self._training_data(X, y, sample_weight, **INPUT)
        epsilon = number_or_auto("epsilon", self.epsilon, zero=True)
        rng = np.random.default_rng(self.random_state)
        with threads(self.n_jobs):
            rows = distinct_rows(canonical(X), y, weight, rng)
            X, n = self._scaled_training_rows(rows.X), len(rows.y)
            self.y_mean_, self.y_scale_ = target_scale(_fenced(rows.y), rows.counts)
            target = ((rows.y - self.y_mean_) / self.y_scale_).clip(-_TARGET_REACH, _TARGET_REACH)
            shares = held_out_shares(rows, None, rng)
            head = np.arange(min(n, self._search_rows()))
            searched = (
                [Problem(head, target[head], rows.weight[head], shares[:, head])] if self.C == "auto" else []
            )
            self._require_memory(X, [n], searched)
            setting = self._first_setting(X, rows.weight, _FIRST_EPSILON if epsilon is None else epsilon)
            self.selection_ = None
            if searched:
                setting = self._searched(X, searched, setting)
            shares = shares[: calibration_folds(np.array([n]))]
            whole, fitted = Problem(np.arange(n), target, rows.weight, shares).fit(
                X, setting, self._cache_bytes()
            )
        self._warn_unless(whole.converged)
        support = np.flatnonzero(whole.coef)
        supports, one = [(support, whole.coef[support])], np.zeros((1, 1), np.intp)
        self.machines_ = assemble(
            X, np.zeros(n, np.intp), one, supports, np.array([whole.bias]), setting.gamma
        )
        fold, row = np.nonzero(shares)
        held_out = self.y_mean_ + self.y_scale_ * fitted[fold, row]
        reach = _LARGEST_RESIDUAL * self.y_scale_
        observed = rows.y[row].clip(held_out - reach, held_out + reach)
        self.residuals_ = ResidualShape.fit(observed, held_out, None, rows.counts[row] * shares[fold, row])
        self.C_, self.gamma_, self.epsilon_ = setting
        return self

    def _searched(self, X: Any, problems: list[Problem], setting: Setting) -> Setting:
        search = Search(X, problems, partial(_held_out_error, problems[0]))
        first = search.attempt(setting, None)
        if self.epsilon == "auto":
            first = search.attempt(_with_epsilon_for(first.loss, setting), first)
        best = self._chosen(search, first, "relative_rmse")
        if self.epsilon != "auto":
            return best
        error = search.losses[best]
        narrower = search.attempt(_with_epsilon_for(error, best), None)
        return narrower.setting if narrower.loss < error else best

    @property
    def coef_(self) -> np.ndarray:
        return self.y_scale_ * self._linear_function()[0][0]

    @property
    def intercept_(self) -> float:
        return self.y_mean_ + self.y_scale_ * float(self._linear_function()[1][0])

    def predict_dist(self, X: Any) -> Quantiles:
        values = self._values(X)
        return self.residuals_(values)

    def predict(self, X: Any) -> np.ndarray:
        """The mean of each row's predictive distribution."""
        values = self._values(X)
        return self.residuals_.mean(values)

    def _values(self, X: Any) -> np.ndarray:
        margins = self._margins(self._query_data(X, **INPUT))
        return self.y_mean_ + self.y_scale_ * margins[:, 0]


def _fenced(y: np.ndarray) -> np.ndarray:
    """y with its wildest few values brought to within one range of the others."""
    low, high = np.quantile(y, 0.005, method="higher"), np.quantile(y, 0.995, method="lower")
    return y.clip(2 * low - high, 2 * high - low) if low < high else y


def _with_epsilon_for(error: float, setting: Setting) -> Setting:
    return setting._replace(epsilon=max(_EPSILON_PER_ERROR * error, _LEAST_EPSILON))


def _held_out_error(problem: Problem, fitted: list[np.ndarray]) -> float:
    squares = np.minimum((fitted[0] - problem.target) ** 2, _LARGEST_ERROR**2)
    return float(np.sqrt(np.average(squares, weights=problem.held_out * problem.weight)))
