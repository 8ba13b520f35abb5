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

    @property
    def is_ridge(self) -> bool:
        return self.alpha != 0 and self.l1_ratio == 0


class Errors(NamedTuple):
    """Standard errors, or posterior standard deviations under a ridge penalty."""

    intercept: np.ndarray
    coef: np.ndarray

    def scaled(self, variance: float) -> "Errors":
        return Errors(self.intercept * np.sqrt(variance), self.coef * np.sqrt(variance))


def errors_of(
    root: np.ndarray, n_outputs: int, scaling: Scaling, origin: np.ndarray, penalised: bool
) -> Errors:
    """From R (q, p), where R'R is the covariance of the scaled intercepts and coefficients.

    Classes' coefficients are measured from their mean, or with no penalty from the first class's. If R
    has fewer rows than columns, what depends on a direction that it leaves out has no error: NaN.
    """

    def lengths(rows: np.ndarray) -> list[np.ndarray]:
        m = rows.shape[1] - n_outputs * len(origin)
        intercept, coef = rows[:, :m], rows[:, m:].reshape(len(rows), n_outputs, len(origin)) * scaling.factor
        parts = raw_monomials(scaling.to_raw, coef, intercept - coef @ origin)
        bases = [
            0 if n_outputs == 1 else part.mean(axis=1, keepdims=True) if penalised else part[:, :1]
            for part in parts
        ]
        return [np.linalg.norm(part - base, axis=0) for part, base in zip(parts, bases, strict=True)]

    coef, intercept = errors = lengths(root)
    if len(root) < root.shape[1]:
        directions = np.linalg.qr(root.T, mode="complete")[0].T
        for error, unseen, whole in zip(
            errors, lengths(directions[len(root) :]), lengths(directions), strict=True
        ):
            error[unseen > 1e-6 * whole] = np.nan
    return Errors(intercept, coef)


def raw_monomials(to_raw: Any, coef: np.ndarray, intercept: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """A polynomial basis's coefficients (..., k, d) and intercepts, as those of the user's own powers."""
    if to_raw is None:
        return coef, intercept
    raw = (to_raw[:, 1:] @ coef.reshape(-1, coef.shape[-1]).T).T.reshape(*coef.shape[:-1], to_raw.shape[0])
    return raw[..., 1:], intercept + raw[..., 0]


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
    robust_errors: Errors | None = None  # where the noise varies, so that `errors` cannot be trusted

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

    def full_predictor(self, X: Any) -> np.ndarray:
        """The linear predictor (n,) of a fit with one output, intercept included."""
        return self.predictor(X)[:, 0] + self.intercept[0]

    def predictor(self, X: Any) -> np.ndarray:
        """(n, outputs), without the intercepts."""
        if X.dtype == np.float64:
            return X @ self.coef.T
        return map_rows(lambda chunk: chunk[0].astype(float) @ self.coef.T, Rows(X))
