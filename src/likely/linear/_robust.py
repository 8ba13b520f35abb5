"""Standard errors of a least-squares or ridge fit that hold when the size of the noise varies by row.

With A = (Z'WZ + alpha I)⁻¹ and e each row's leave-one-out residual, the coefficients' covariance is

    A (Z' diag(w e²) Z + alpha noise_var I) A

With no penalty this is HC3 (MacKinnon and White 1985). Cost: O(n d²).
"""

from collections.abc import Iterable
from functools import partial
from typing import Any

import numpy as np

from likely.compute import map_reduce, stable_cholesky
from likely.linear._design import scale_rows
from likely.linear._products import dense, gram, thin_rows
from likely.linear._results import Errors, Fit, errors_of
from likely.linear._scaling import Scaling


def robust_errors(
    chunks: Iterable[tuple[Any, ...]], n: float, scaling: Scaling, fit: Fit, axes: np.ndarray
) -> Errors:
    """From chunks of `(X, residuals, weight)` that weigh `n`. `axes` are those of the fit's spread, on all columns."""
    variances = fit.spread.variances
    root = np.zeros((len(axes) + 1, len(variances) + 1))  # its square is A, with the intercept first
    root[0, 0], root[1:, 1:] = n**-0.5, axes * np.sqrt(variances)
    middle = map_reduce(partial(_middle, scaling, root[1:].astype(axes.dtype), n, fit.noise.variance), chunks)
    middle[np.diag_indices_from(middle)] += fit.alpha * np.r_[0, variances]
    whole = (root @ stable_cholesky(middle)[0]).T
    return errors_of(whole, 1, scaling, scaling.mean, penalised=False).scaled(fit.noise.variance)


def _middle(
    scaling: Scaling, turn: np.ndarray, n: float, noise_var: float, chunk: tuple[Any, ...]
) -> np.ndarray:
    def of_block(block: tuple[Any, ...]) -> np.ndarray:
        rows, residual, w = block
        T = scale_rows(dense(rows), scaling.mean, scaling.factor, turn.dtype) @ turn
        T[:, 0] = n**-0.5
        left = 1 - np.minimum(w, 1) * np.einsum("ij,ij->i", T, T)
        # A row that has a coefficient to itself shows nothing of its noise.
        squares = np.where(left > 1e-4, (residual / np.maximum(left, 1e-4)) ** 2, noise_var)
        return gram(T, w * squares / noise_var)

    return map_reduce(of_block, thin_rows(*chunk, width=max(2 * len(turn), 128)))
