"""Eigenvalues and principal axes of a covariance, by the cheapest route for the data's shape."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from scipy import linalg, sparse
from scipy.sparse.linalg import LinearOperator, eigsh

from likely.compute import Moments, Rows, checkpoint, map_reduce, moments, require_memory, row_blocks
from likely.errors import InputError
from likely.factors._lanczos import rough_eigenpairs

_EPS = float(np.finfo(np.float64).eps)
_CHUNK_ROWS = 8192  # enough for the product to outweigh the merging of its d x d result
_BLOCK_CELLS = 1 << 21
_SMALL = 1 << 20  # cells below which float32 saves nothing worth its rounding
_DENSE_SHARE = 0.06  # of cells stored, above which dense products are the faster
_LARGEST_DIRECT = 1500  # the side of the matrix above which a few axes are found faster by iterating


class Spectrum(NamedTuple):
    """The covariance of `n_rows` rows, with divisor n - 1. Directions of mere rounding are left out."""

    n_rows: int
    mean: np.ndarray  # (d,)
    column_variance: np.ndarray  # (d,)
    values: np.ndarray  # (r,): the leading eigenvalues, falling
    axes: Callable[[int], np.ndarray]  # k to the first k eigenvectors, (k, d)
    is_whole: bool  # whether `values` has every eigenvalue above zero


def spectrum_of(X: Any, most: int | None, *, centre: bool = True) -> Spectrum:
    """The spectrum of a dense or CSR matrix. If it is large, only the `most` leading values are found.

    Without `centre` it must be sparse, and its cells at most 1 in size: those values may then have five digits.
    """
    n, d = X.shape
    if most is not None and min(n, d) > max(_LARGEST_DIRECT, (4 if sparse.issparse(X) else 40) * most):
        return _leading(X, most, centre)
    require_memory(
        32 * min(n, d) ** 2, f"Finding every component of {n:,} rows by {d:,} columns", "Set n_components."
    )
    if n < d:
        return _of_wide_sparse(X, centre) if sparse.issparse(X) else _of_wide(X)
    return spectrum_of_scatter(Scatter.of(X, centre=centre))


class Scatter(NamedTuple):
    """Full moments, with the coarsest dtypes in which any of their rows were stored and multiplied."""

    moments: Moments
    stored_as: Any
    multiplied_as: Any

    @classmethod
    def of(cls, X: Any, *, centre: bool = True) -> "Scatter":
        """Of a dense or CSR matrix without gaps."""
        if sparse.issparse(X):
            n, (X, origin, mean, _) = X.shape[0], _near_origin(X, centre)
            scatter = _products(X) - n * np.outer(mean, mean)
            return cls(Moments(n, origin + mean, scatter), np.float64, np.float64)
        if X.size < _SMALL:
            return cls(Moments.of(X, full=True), X.dtype, np.float64)
        chunks = Rows(X, size=_CHUNK_ROWS)
        return cls(map_reduce(lambda chunk: _scatter(chunk[0]), chunks, Moments.merge), X.dtype, X.dtype)

    def merge(self, other: "Scatter") -> "Scatter":
        dtypes = (
            max(pair, key=lambda dtype: np.finfo(dtype).eps) for pair in zip(self[1:], other[1:], strict=True)
        )
        return Scatter(self.moments.merge(other.moments), *dtypes)


def _scatter(X: np.ndarray) -> Moments:
    """Full moments, with the products taken in the precision of X."""
    # Any point near the mean prevents cancellation, and this one is exact for a constant column.
    sample = X[:: max(1, len(X) // 128)] - X[0]
    origin = X[0] + sample.mean(axis=0)
    is_near_zero = bool((np.abs(origin) <= 1.7 * sample.std(axis=0)).all())  # then a copy can be saved
    origin, moved = (np.zeros_like(origin), X) if is_near_zero else (origin, X - origin)
    shift = (np.ones(len(X), X.dtype) @ moved).astype(np.float64) / len(X)
    scatter = np.outer(-len(X) * shift, shift)
    scatter += moved.T @ moved
    return Moments(len(X), origin + shift, scatter)


def spectrum_of_scatter(scatter: Scatter) -> Spectrum:
    mean, n = scatter.moments.mean, round(scatter.moments.weight)
    covariance = scatter.moments.scatter / (n - 1)
    variance = np.diagonal(covariance).copy()
    varying = np.flatnonzero(variance > 0)
    values, vectors = _falling(covariance[np.ix_(varying, varying)])
    # Each column brings rounding on its own scale, so a small column beside a large one is not lost.
    rounding = 8 * np.finfo(scatter.multiplied_as).eps * variance
    rounding += _stored_rounding(mean, variance, scatter.stored_as)
    real = values > rounding[varying] @ vectors**2 + _solver_rounding(values)
    axes = np.zeros((real.sum(), len(variance)))
    axes[:, varying] = vectors[:, real].T
    return Spectrum(n, mean, variance, values[real], lambda k: signed(axes[:k]), True)


def _of_wide(X: np.ndarray) -> Spectrum:
    """From the products of rows, centring a block of columns at a time."""
    n, d = X.shape
    mean, variance, gram = np.empty(d), np.empty(d), np.zeros((n, n))
    blocks = row_blocks(d, max(256, _BLOCK_CELLS // n))
    for block in blocks:
        checkpoint()
        centred = np.subtract(X[:, block], X[0, block], dtype=np.float64)
        shift = centred.mean(axis=0)
        centred -= shift
        mean[block], variance[block] = X[0, block] + shift, np.einsum("ij,ij->j", centred, centred) / (n - 1)
        gram += centred @ centred.T

    def project(left: np.ndarray) -> np.ndarray:
        return np.hstack([left.T @ (X[:, block] - mean[block]) for block in blocks])

    return _of_gram(gram, mean, variance, project, _stored_rounding(mean, variance, X.dtype).sum())


def _of_gram(
    gram: np.ndarray,
    mean: np.ndarray,
    variance: np.ndarray,
    project: Callable[[np.ndarray], np.ndarray],
    rounding: float,
) -> Spectrum:
    n = len(gram)
    values, vectors = _falling(gram / (n - 1))
    values = values[values > rounding + _solver_rounding(values)]

    def axes(k: int) -> np.ndarray:
        return signed(project(vectors[:, :k] / np.sqrt((n - 1) * values[:k])))

    return Spectrum(n, mean, variance, values, axes, True)


def _of_wide_sparse(X: Any, centre: bool) -> Spectrum:
    X, origin, mean, variance = _near_origin(X, centre)
    along = X @ mean
    gram = _products(X.T) - along - along[:, None] + mean @ mean
    return _of_gram(
        gram, origin + mean, variance, lambda left: (X.T @ left).T - np.outer(left.sum(axis=0), mean), 0.0
    )


def _products(X: Any) -> np.ndarray:
    """X'X of a sparse matrix, as a dense one."""
    n, d = X.shape
    if X.nnz < _DENSE_SHARE * n * d:
        return (X.T @ X).toarray()
    chunks = Rows(X.tocsr(), size=max(256, _BLOCK_CELLS // d))
    return map_reduce(lambda chunk: (rows := chunk[0].toarray()).T @ rows, chunks)


def _near_origin(X: Any, centre: bool) -> tuple[Any, np.ndarray, np.ndarray, np.ndarray]:
    """A float64 CSR matrix less an origin, that origin, and the mean and variance of what is left.

    Only a column with no zero can lie far from the origin, and moving it keeps the matrix sparse.
    """
    n, d = X.shape
    X, origin, mean = sparse.csr_array(X, dtype=np.float64, copy=True), np.zeros(d), np.zeros(d)
    X.sum_duplicates()
    if centre:
        origin = np.where(np.bincount(X.indices, minlength=d) == n, X[:1].toarray()[0], 0.0)
        X.data -= origin[X.indices]
        mean = X.sum(axis=0) / n
    return X, origin, mean, (np.bincount(X.indices, X.data**2, d) - n * mean**2).clip(0) / max(1, n - 1)


def _leading(X: Any, k: int, centre: bool) -> Spectrum:
    """By Lanczos iteration on the smaller of the two products, which is never formed."""
    n, d = X.shape
    if sparse.issparse(X):
        X, origin, mean, variance = _near_origin(X, centre)
    else:
        columns = moments(Rows(X))
        origin, mean, variance = columns.mean, np.zeros(d), columns.scatter / (n - 1)
        X = X - origin
    refuse_overflow(variance)
    if not variance.any():
        return Spectrum(n, origin + mean, variance, np.zeros(0), lambda _: np.zeros((0, d)), True)

    def forward(V: np.ndarray) -> np.ndarray:
        checkpoint()
        return X @ V - mean @ V

    def back(U: np.ndarray) -> np.ndarray:
        return X.T @ U - np.multiply.outer(mean, U.sum(axis=0))

    side = min(n, d)
    product = (lambda v: back(forward(v))) if n >= d else (lambda u: forward(back(u)))
    operator = LinearOperator((side, side), product, dtype=float)
    found = None if centre else rough_eigenpairs(X if n >= d else X.T, k)
    values, vectors = found or eigsh(operator, k, v0=np.random.default_rng(0).normal(size=side), tol=1e-6)
    real = np.flatnonzero(values > side * _EPS * values[-1])[::-1]
    values, vectors = values[real], vectors[:, real]
    axes = (vectors if n >= d else back(vectors / np.sqrt(values))).T
    return Spectrum(n, origin + mean, variance, values / (n - 1), lambda j: signed(axes[:j]), len(real) < k)


def refuse_overflow(variance: np.ndarray) -> None:
    """A model whose variances cannot be written down has nothing to say."""
    if not np.isfinite(variance.sum()):
        raise InputError("X holds numbers whose squares overflow. Put its columns in larger units.")


def _falling(symmetric: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    refuse_overflow(np.diagonal(symmetric))
    values, vectors = linalg.eigh(symmetric, driver="evd", overwrite_a=True, check_finite=False)
    return values[::-1], vectors[:, ::-1]


def _stored_rounding(mean: np.ndarray, variance: np.ndarray, dtype: Any) -> np.ndarray:
    """The variance that storing each column in `dtype` adds to it, at most."""
    return float(np.finfo(dtype).eps) ** 2 * (mean**2 + variance) / 4


def _solver_rounding(values: np.ndarray) -> float:
    return 4 * np.sqrt(len(values)) * _EPS * values.max(initial=0.0)


def signs_of(axes: np.ndarray) -> np.ndarray:
    """The sign of each row's largest entry."""
    return np.where(axes.max(axis=1) >= -axes.min(axis=1), 1.0, -1.0)


def signed(axes: np.ndarray) -> np.ndarray:
    """Each row with its largest entry positive, as scikit-learn has them."""
    return axes * signs_of(axes)[:, None]
