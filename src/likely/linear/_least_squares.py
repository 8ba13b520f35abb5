"""Least squares with no penalty, to nearly all the digits that the data allow.

The scaled columns are factorised by QR, chunk by chunk, so the condition number is never squared.
One step of refinement with residuals in extended precision then repairs what centring lost.
Cost: O(n d²). Source: Björck (1996), section 2.9.
"""

from collections.abc import Iterable
from functools import partial
from typing import Any

import numpy as np
from scipy import linalg

from likely.compute import map_reduce
from likely.errors import InputError
from likely.linear._fitting import Training, require_few_parameters
from likely.linear._likelihoods import cross_validated_loss
from likely.linear._noise import Noise
from likely.linear._products import dense, thin_rows
from likely.linear._results import Fit
from likely.linear._ridge import gaussian_errors
from likely.linear._scaling import Scaling
from likely.linear._spread import Spread

# Extended precision is slow, and only small ill-conditioned problems have digits to gain from it.
_MOST_REFINED_CELLS = 1 << 16


def least_squares(data: Training, y: np.ndarray, dtype: Any) -> Fit:
    """`dtype` is that in which the user gave the columns."""
    X, weight, scaling = data
    n, d = float(weight.sum()), X.shape[1]
    require_few_parameters(d)
    mean = y[0] + weight @ (y - y[0]) / n
    R = triangle([(X, y - mean, weight)], scaling)
    U, size, Vt = linalg.svd(R[:, :-1], full_matrices=False, lapack_driver="gesvd")
    # Copies of a column differ by the rounding of its values, which is larger far from the origin.
    rounding = np.finfo(dtype).eps * (1 + np.abs(scaling.mean * scaling.factor).max()) * np.sqrt(n * d)
    keep = size > max(2 * rounding, 1e-14 * size[0])
    U, size, axes, rank = U[:, keep], size[keep], Vt[keep].T, int(keep.sum())
    if n - rank - 1 <= 0:
        raise InputError(
            f"With no penalty, {len(y)} rows and {d} columns fit exactly and say nothing of the noise. "
            "Use penalty='l2', or more rows."
        )
    explained = U.T @ R[:, -1]
    coef = axes @ (explained / size) * scaling.factor
    intercept, rss = mean - coef @ scaling.mean, float(np.sum((R[:, -1] - U @ explained) ** 2))
    if X.shape[0] * d <= _MOST_REFINED_CELLS:
        coef, intercept = _refined(data, y, coef, intercept, axes / size)
    noise_var = rss / (n - rank - 1)
    return Fit(
        coef[None],
        np.array([intercept]),
        Spread(scaling.mean, scaling.factor, axes, size**-2.0, 0.0, 1 / n),
        0.0,
        rank + 1.0,
        cross_validated_loss(rss, n, rank + 1),
        log_evidence=-0.5 * (n * np.log(max(rss, 1e-300)) + rank * np.log(n)),  # Schwarz's approximation
        errors=gaussian_errors(data, axes / size, noise_var),
        noise=Noise(n - rank - 1, noise_var, noise_var),
    )


def triangle(chunks: Iterable[tuple[Any, ...]], scaling: Scaling) -> np.ndarray:
    """R of the QR factorisation of the weighted [Z, y], from chunks of `(X, y, weight)`."""
    return map_reduce(partial(_triangle_of, scaling), chunks, _joined)


def _triangle_of(scaling: Scaling, chunk: tuple[Any, ...]) -> np.ndarray:
    def of_block(block: tuple[Any, ...]) -> Any:
        rows, y, w = block
        A = np.column_stack([(dense(rows) - scaling.mean) * scaling.factor, y])
        return np.linalg.qr(A * np.sqrt(w)[:, None], mode="r")

    return map_reduce(of_block, thin_rows(*chunk, width=min(len(scaling.mean), 128)), _joined)


def _joined(upper: np.ndarray, lower: np.ndarray) -> Any:
    return np.linalg.qr(np.vstack([upper, lower]), mode="r")


def _refined(
    data: Training, y: np.ndarray, coef: np.ndarray, intercept: float, root: np.ndarray
) -> tuple[np.ndarray, float]:
    X, mean, factor = dense(data.X).astype(np.longdouble), data.scaling.mean, data.scaling.factor
    weighted = data.weight * (y - X @ coef - intercept)
    step = root @ ((weighted @ (X - mean) * factor) @ root) * factor
    return (coef + step).astype(float), float(intercept + weighted.sum() / data.weight.sum() - step @ mean)
