"""A likelihood on a design: the loss whose penalised minimum the solver finds."""

from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from likely.linear._design import Batch, Design
from likely.linear._likelihoods import Likelihood, Terms
from likely.linear._products import backward, forward

# Of a batch, its rows' predictors (k, n) had each been left out, and their variances (n,).
OfLeftOut = Callable[[Batch, np.ndarray, np.ndarray], Any]
# Of some rows: the weighted loss, and its gradients in the intercepts and in the coefficients.
Sums = tuple[float, np.ndarray, np.ndarray]


class Point(NamedTuple):
    """A function's value and gradient at `theta`."""

    theta: np.ndarray
    value: float
    gradient: np.ndarray


class HeldOut(NamedTuple):
    """Totals over rows, each left out in turn."""

    loss: float
    error: float  # of the size of the loss's slope
    variance: float  # of the linear predictor's variance, each times that size

    @property
    def typical_variance(self) -> float:
        """At the rows that are hard to get right."""
        return float(self.variance / max(self.error, 1e-300))


class Problem(NamedTuple):
    design: Design
    likelihood: Likelihood

    @property
    def n_parameters(self) -> int:
        return self.likelihood.n_intercepts + self.likelihood.n_outputs * self.design.n_columns

    def split(self, theta: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Views of the intercepts and of the coefficients (k, d)."""
        m = self.likelihood.n_intercepts
        return theta[:m], theta[m:].reshape(self.likelihood.n_outputs, self.design.n_columns)

    def start(self) -> np.ndarray:
        theta = np.zeros(self.n_parameters)
        self.split(theta)[0][:] = self.likelihood.start(self.design)
        return theta

    def predictor(self, theta: np.ndarray, batch: Batch) -> np.ndarray:
        eta = forward(batch.Z, self.split(theta)[1])
        return eta if batch.offset is None else eta + batch.offset

    def terms(self, theta: np.ndarray, batch: Batch, eta: np.ndarray | None = None) -> Terms:
        eta = self.predictor(theta, batch) if eta is None else eta
        return self.likelihood.terms(eta, self.split(theta)[0], batch.y)

    def evaluate(self, theta: np.ndarray, ridge: float = 0.0) -> Point:
        """The weighted loss plus `ridge / 2` times the squared coefficients, in one pass."""
        with np.errstate(over="ignore", invalid="ignore"):  # a wild trial step is refused for its value
            return self.point(theta, self.design.total(partial(self._sums_at, theta)), ridge)

    def _sums_at(self, theta: np.ndarray, batch: Batch) -> Sums:
        return self.sums(self.terms(theta, batch), batch)

    def sums(self, terms: Terms, batch: Batch) -> Sums:
        slope = terms.slope * batch.weight.astype(terms.slope.dtype)
        return (
            batch.weight @ terms.loss,
            self.likelihood.intercept_gradient(terms, batch).astype(float),
            backward(batch.Z, slope),
        )

    def point(self, theta: np.ndarray, sums: Sums, ridge: float) -> Point:
        (loss, intercept_gradient, gradient), coef = sums, self.split(theta)[1]
        gradient = np.concatenate([intercept_gradient, (gradient + ridge * coef).ravel()])
        return Point(theta, float(loss + 0.5 * ridge * np.vdot(coef, coef)), gradient)

    def hessian(self, theta: np.ndarray) -> np.ndarray:
        """Of the weighted loss, in one pass."""
        return self.design.total(lambda batch: self.likelihood.hessian(self.terms(theta, batch), batch))

    def held_out(self, theta: np.ndarray, batch: Batch, eta: np.ndarray, variance: np.ndarray) -> HeldOut:
        """The totals for a batch, from its leave-one-out predictors and their variances."""
        terms = self.terms(theta, batch, eta)
        error = batch.weight * np.abs(terms.slope).sum(axis=0)
        return HeldOut(batch.weight @ terms.loss, error.sum(), error @ variance)


def left_out(batch: Batch) -> np.ndarray:
    """The weight that leaving a row out removes: one copy of it, as weights count copies."""
    return np.minimum(batch.weight, 1)
