"""Checking rows, and turning every metric into a Euclidean or a Manhattan one."""

from typing import Any

import numpy as np
from scipy import sparse

from likely.compute import Rows, map_reduce, parallel_map
from likely.errors import InputError, whole_number

METRICS = ("euclidean", "cosine", "manhattan")
# For `check_array`. Finiteness is left to `checked_magnitude`, which says where the fault is.
ARRAY_OPTIONS: dict[str, Any] = {"accept_sparse": "csr", "ensure_all_finite": False}
_LARGEST = 1e150
FAINT = 1e-140  # the squares of smaller values lose digits, or underflow


def check_count(name: str, value: Any, n_rows: int, which: str = "rows") -> int:
    if whole_number(name, value) > n_rows:
        raise InputError(
            f"{name} is {value}, but the number of {which} to search is {n_rows} (n_samples = {n_rows}). "
            "Ask for fewer neighbours, or give more rows."
        )
    return int(value)


def as_floats(X: Any, dense: bool | None = None) -> Any:
    """X as a C-ordered array of a float type that holds it exactly, or as a canonical float64 CSR array.

    Unless `dense` decides, sparse rows become dense where that costs little memory.
    """
    if dense is None:
        dense = not sparse.issparse(X) or X.shape[1] <= 32 or X.nnz > 0.2 * X.shape[0] * X.shape[1]
    if dense:
        dtype = np.float32 if np.can_cast(X.dtype, np.float32) else np.float64
        return np.ascontiguousarray(X.toarray() if sparse.issparse(X) else X, dtype)
    X = sparse.csr_array(X, dtype=np.float64, copy=True)
    X.sum_duplicates()
    X.eliminate_zeros()
    if max(X.nnz, *X.shape) < 2**31:  # scikit-learn's sparse Manhattan distance takes no wider indices
        X.indices, X.indptr = X.indices.astype(np.int32, copy=False), X.indptr.astype(np.int32, copy=False)
    return X


def checked_magnitude(X: Any) -> float:
    """The largest absolute value in X, which must be finite and small enough to square."""
    values = X.data[:, None] if sparse.issparse(X) else X
    magnitude = float(
        map_reduce(lambda c: np.maximum(c[0].max(initial=0), -c[0].min(initial=0)), Rows(values), np.maximum)
    )
    if magnitude <= _LARGEST:
        return magnitude
    row, column = np.argwhere(~(np.abs(values) <= np.float64(_LARGEST)))[0]
    value = values[row, column]
    if sparse.issparse(X):
        row, column = np.searchsorted(X.indptr, row, "right") - 1, X.indices[row]
    where = f"X[{row}, {column}]"
    if np.isnan(value):
        raise InputError(f"{where} is NaN, which has no distance. Fill in missing values, or drop the row.")
    raise InputError(
        f"{where} is {value:g}, and distances need values within ±{_LARGEST:g}. Rescale or drop it."
    )


def on_unit_sphere(X: Any, dtype: Any) -> Any:
    """Rows of length 1, between which |a - b|^2 / 2 is the cosine distance.

    One more column marks rows of zeros, which puts them at distance 1 from all other rows. Dense
    rows come as `dtype`; sparse ones stay float64.
    """
    if sparse.issparse(X):
        lengths = np.sqrt(X.power(2).sum(axis=1))
        for row in np.flatnonzero(lengths < FAINT):
            lengths[row] = np.hypot.reduce(X.data[X.indptr[row] : X.indptr[row + 1]], initial=0)
        unit = sparse.csr_array(
            (X.data / np.repeat(lengths, np.diff(X.indptr)), X.indices, X.indptr), X.shape
        )
        return sparse.hstack([unit, sparse.csr_array((lengths == 0)[:, None])], format="csr")
    unit = np.empty((len(X), X.shape[1] + 1), dtype)

    def fill(chunk: tuple) -> None:
        rows, out = chunk[0].astype(np.float64), chunk[1]
        lengths = np.sqrt(np.vecdot(rows, rows))
        is_faint = lengths < FAINT
        lengths[is_faint] = np.hypot.reduce(rows[is_faint], axis=1, initial=0)
        out[:, -1] = lengths == 0
        np.divide(rows, np.where(lengths == 0, 1, lengths)[:, None], out=out[:, :-1])

    parallel_map(fill, Rows(X, unit))
    return unit
