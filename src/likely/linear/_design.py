"""The training rows as the solver sees them: scaled, in chunks, and perhaps on their principal axes."""

from collections.abc import Callable, Iterable
from functools import partial
from typing import Any, NamedTuple, TypeVar

import numpy as np
from scipy import linalg, sparse

from likely.compute import Rows, map_reduce, parallel_map
from likely.linear._products import FOLD, column_blocks, folded, gram, with_values
from likely.linear._scaling import FEW_COLUMNS, Scaling, column_scaling

R = TypeVar("R")

_CHUNK_CELLS = 1 << 19
# Larger input may be worked on in float32, which is twice as fast and far finer than sampling error.
FLOAT32_CELLS = 1 << 17
_LEAST_FLOAT32_VARIANCE = 1e-3  # of an axis, as a share of the largest: it is then known to four digits


class Batch(NamedTuple):
    """Some rows. `offset` is added to their linear predictor."""

    Z: Any
    y: np.ndarray
    weight: np.ndarray
    offset: np.ndarray | None
    sparse_squares: Any = None

    def squares(self) -> Any:
        """(Z - mean)² - mean², cell by cell. The mean is 0 for dense rows."""
        return self.Z * self.Z if self.sparse_squares is None else self.sparse_squares


class Design(NamedTuple):
    """A chunk source of `Batch`, where `Z = ((X - origin) * factor) @ axes @ turn`.

    Sparse rows keep the origin 0. The intercept is never penalised, so that changes no fit.
    """

    batches: Iterable[Batch]
    n_rows: int
    n_columns: int
    n_stored: int | None  # None for dense rows
    total_weight: float
    origin: np.ndarray
    scaling: Scaling
    axes: np.ndarray | None = None
    turn: np.ndarray | None = None  # axes @ turn has orthonormal columns

    @property
    def mean(self) -> np.ndarray:
        """Of the rows of `Z`."""
        return np.zeros(self.n_columns) if self.n_stored is None else self.scaling.mean * self.scaling.factor

    def total(self, function: Callable[[Batch], R]) -> R:
        """The sum of `function` over the batches."""
        return map_reduce(function, self.batches)

    def unscale(self, coef: np.ndarray, intercept: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Coefficients (k, d) and intercepts for the user's columns."""
        coef = self.unturned(coef) * self.scaling.factor
        return coef, intercept - coef @ self.origin

    def unturned(self, rows: np.ndarray) -> np.ndarray:
        """Vectors in the space of `Z` as vectors in that of the scaled columns."""
        rows = rows if self.turn is None else rows @ self.turn.T
        return rows if self.axes is None else rows.astype(self.axes.dtype) @ self.axes.T


def chunks_of(X: Any, *others: Any, n_outputs: int = 1) -> Rows:
    """Chunks that outweigh the (outputs, columns) result that a pass makes of each."""
    n, d = X.shape
    if sparse.issparse(X):
        return Rows(X, *others, size=int(n * max(_CHUNK_CELLS, 8 * d) / max(X.nnz, n * n_outputs)) + 1)
    # A pass also makes a dozen or so numbers for each row and output.
    return Rows(X, *others, size=max(8 * n_outputs, _CHUNK_CELLS // max(d, 4 * n_outputs, 24)))


def scaling_of(X: Any, weight: np.ndarray, standardize: bool) -> Scaling:
    """Wide dense rows are split by columns, as chunks of rows would each give a result as large as a row."""
    if sparse.issparse(X) or X.shape[0] >= X.shape[1]:
        return column_scaling(chunks_of(X, weight), standardize)
    parts = parallel_map(
        lambda block: column_scaling([(X[:, block], weight)], standardize)[:3], column_blocks(X)
    )
    return Scaling(*map(np.concatenate, zip(*parts, strict=True)))


def scale_rows(X: Any, origin: np.ndarray, factor: np.ndarray, dtype: Any) -> Any:
    """`(X - origin) * factor`; sparse rows stay sparse and are not centred."""
    if sparse.issparse(X):
        return with_values(X, (X.data * factor[X.indices]).astype(dtype, copy=False))
    if X.dtype == dtype == np.float32:
        # The mean in two parts, since float32 cannot hold it as finely as the centred values need.
        rounded = origin.astype(dtype)
        Z, numbers = np.empty_like(X), np.array([rounded, origin - rounded, factor], dtype)
        parts = [(X, Z, numbers)]
        if X.shape[1] < 2 * FEW_COLUMNS and X.flags.c_contiguous:
            parts = list(zip(folded(X), folded(Z), (np.tile(numbers, FOLD), numbers), strict=True))
        for rows, out, (first, second, times) in parts:
            np.subtract(rows, first, out=out)
            out -= second
            out *= times
        return Z
    Z = np.subtract(X, origin, order="F" if X.shape[1] < FEW_COLUMNS else "K")
    Z *= factor
    return Z.astype(dtype, copy=False)


def scaled_design(rows: Rows, scaling: Scaling, dtype: Any) -> Design:
    """From chunks of `(X, y, weight, offset)`. The scaled rows are kept, as `dtype`."""
    X, _, weight, _ = rows.arrays
    n_stored = X.nnz if sparse.issparse(X) else None
    origin = scaling.mean if n_stored is None else np.zeros(X.shape[1])
    batches = parallel_map(partial(scaled_batch, scaling, origin, dtype), rows)
    return Design(batches, X.shape[0], X.shape[1], n_stored, float(weight.sum()), origin, scaling)


def scaled_batch(scaling: Scaling, origin: np.ndarray, dtype: Any, chunk: tuple[Any, ...]) -> Batch:
    return _batch(scale_rows(chunk[0], origin, scaling.factor, dtype), chunk[1:], scaling)


def _batch(Z: Any, rest: tuple[Any, ...], scaling: Scaling) -> Batch:
    y, weight, offset = rest
    if not sparse.issparse(Z):
        return Batch(Z, y, weight, offset)
    doubled_mean = (2 * scaling.mean * scaling.factor).astype(Z.dtype)
    return Batch(Z, y, weight, offset, with_values(Z, Z.data * (Z.data - doubled_mean[Z.indices])))


def select_columns(design: Design, columns: np.ndarray) -> Design:
    """The design of only these columns."""
    if len(columns) == design.n_columns:
        return design
    mean, factor, variance = (values[columns] for values in design.scaling[:3])
    scaling = Scaling(mean, factor, variance)

    def narrowed(batch: Batch) -> Batch:
        Z = batch.Z.take(columns, axis=1) if design.n_stored is None else batch.Z[:, columns]
        return _batch(Z, batch[1:4], scaling)

    batches = parallel_map(narrowed, design.batches)
    n_stored = None if design.n_stored is None else sum(batch.Z.nnz for batch in batches)
    return Design(
        batches, design.n_rows, len(columns), n_stored, design.total_weight, design.origin[columns], scaling
    )


def on_principal_axes(design: Design) -> Design:
    """Tall dense rows, turned in place so that their columns are uncorrelated."""
    _, axes = linalg.eigh(design.total(lambda batch: gram(batch.Z, batch.weight)), driver="evd")
    parallel_map(lambda batch: np.copyto(batch.Z, batch.Z @ axes.astype(batch.Z.dtype)), design.batches)
    return design._replace(axes=axes)


def row_space(X: np.ndarray, weight: np.ndarray, scaling: Scaling, rough: bool) -> tuple[np.ndarray, ...]:
    """Wide dense rows on their r < n principal axes: the scores (n, r), and the axes as a product.

    A ridge penalty keeps the coefficients in the span of the rows, so a fit on the scores is the
    same fit. The axes are the scaled rows (d, n), in float32 if they are many, times a turn (n, r):
    forming that product would cost more than all else. Cost: O(n² d).

    With `rough`, float32 rows also give the inner products, unless some are too alike for that.
    """
    n, d = X.shape
    root = np.sqrt(weight)[:, None]
    rows = np.empty((n, d), np.float32 if n * d >= FLOAT32_CELLS else np.float64)

    def inner_products(dtype: Any, block: slice) -> np.ndarray:
        rows[:, block] = Z = scale_rows(X[:, block], scaling.mean[block], scaling.factor[block], dtype)
        return (Z @ Z.T).astype(float, copy=False)

    def decomposed(dtype: Any) -> tuple[np.ndarray, ...]:
        products = map_reduce(partial(inner_products, dtype), column_blocks(X))
        return products, *linalg.eigh(products * root * root.T, driver="evd", check_finite=False)

    # Unstandardised columns may lie beyond the range of float32.
    single = rough and rows.dtype == np.float32 and 1e-20 < scaling.mean_square < 1e20
    products, variances, U = decomposed(np.float32 if single else np.float64)
    if single and not variances[1] > _LEAST_FLOAT32_VARIANCE * variances[-1]:
        products, variances, U = decomposed(np.float64)
    keep = variances > 1e-12 * variances[-1]
    keep[0] = False  # centring leaves the rows no variance in one direction
    turn = U[:, keep] * root / np.sqrt(variances[keep])
    return products @ turn, rows.T, turn
