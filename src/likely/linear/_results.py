"""What a fit is asked for, and what it gives."""

from typing import Any, NamedTuple

import numpy as np

from likely.compute import Rows, map_rows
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

    def predictor(self, X: Any) -> np.ndarray:
        """(n, outputs), without the intercepts."""
        if X.dtype == np.float64:
            return X @ self.coef.T
        return map_rows(lambda chunk: chunk[0].astype(float) @ self.coef.T, Rows(X))
