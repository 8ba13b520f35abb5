"""What a fit is asked for, and what it gives."""

from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from likely.compute import Rows, map_rows
from likely.linear._scaling import Scaling
from likely.linear._spread import Spread
from likely.selection import Curve


class Penalty(NamedTuple):
    """alpha * (l1_ratio * |b|₁ + (1 - l1_ratio) * |b|² / 2), added to the sum of the rows' losses."""

    alpha: float | None  # None asks for it to be chosen
    l1_ratio: float


class Errors(NamedTuple):
    """Standard errors, or posterior standard deviations under a ridge penalty."""

    intercept: np.ndarray
    coef: np.ndarray


def errors_of(scaling: Scaling, origin: np.ndarray, of_intercept: np.ndarray, of_coef: np.ndarray) -> Errors:
    """From a square root, (q, m) beside (q, k, d), of the covariance of the scaled parameters."""
    of_coef = of_coef * scaling.factor
    of_intercept = of_intercept - of_coef @ origin
    if scaling.to_raw is not None:
        of_coef, of_intercept = raw_monomials(scaling.to_raw, of_coef, of_intercept)
    if of_coef.shape[1] > 1:  # the classes' coefficients are measured from their mean
        of_coef, of_intercept = (part - part.mean(axis=1, keepdims=True) for part in (of_coef, of_intercept))
    return Errors(np.linalg.norm(of_intercept, axis=0), np.linalg.norm(of_coef, axis=0))


def raw_monomials(
    to_raw: np.ndarray, coef: np.ndarray, intercept: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """A polynomial basis's coefficients (..., k, d) and intercepts, as those of the user's own powers."""
    return coef @ to_raw[1:, 1:].T, intercept + coef @ to_raw[0, 1:]


class Fit(NamedTuple):
    """One fitted linear model, in the units of the columns that it was given."""

    coef: np.ndarray  # (outputs, d)
    intercept: np.ndarray
    spread: Spread
    alpha: float
    degrees_of_freedom: float  # the effective number of parameters, intercepts included
    held_out_loss: float  # the total leave-one-out log loss, or an estimate of it
    log_evidence: float | None = None  # up to a constant that depends on the target alone
    curve: Curve | None = None
    errors: Errors | None = None
    typical_variance: float = 0.0  # of the linear predictor at held-out rows that are hard to get right
    noise: Any = None  # the rest of the target's distribution, if the likelihood has any
    n_iter: int = 1
    converged: bool = True
    unbounded: bool = False  # the likelihood rises for ever in some direction

    @classmethod
    def constant(cls, n_columns: int, intercept: float, penalty: Penalty) -> "Fit":
        """For a target that never varies."""
        return cls(
            np.zeros((1, n_columns)),
            np.array([intercept]),
            Spread.constant(0.0),
            penalty.alpha or 0.0,
            1.0,
            0.0,
        )

    def with_alpha_scaled(self, factor: float) -> "Fit":
        curve = self.curve and replace(
            self.curve, values=self.curve.values * factor, chosen=self.alpha * factor
        )
        return self._replace(alpha=self.alpha * factor, curve=curve)

    def predictor(self, X: Any) -> np.ndarray:
        """(n, outputs), without the intercepts."""
        if X.dtype == np.float64:
            return X @ self.coef.T
        return map_rows(lambda chunk: chunk[0].astype(float) @ self.coef.T, Rows(X))
