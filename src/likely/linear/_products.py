"""Products with one chunk `Z` (n, d), dense or CSR. Results have a row for each output."""

from typing import Any

import numpy as np
from scipy import sparse

from likely.compute import Rows, row_blocks

_DENSE_CELLS = 1 << 19
FOLD = 32


def with_values(Z: Any, values: np.ndarray) -> Any:
    """A CSR matrix with these values in the cells of `Z`. It shares their indices."""
    return sparse.csr_array((values, Z.indices, Z.indptr), Z.shape)


def canonical(X: Any) -> Any:
    """If sparse, a CSR matrix with each cell stored once, in order."""
    if sparse.issparse(X):
        X = sparse.csr_array(X)
        if not X.has_canonical_format:
            X = X.copy()
            X.sum_duplicates()
    return X


def forward(Z: Any, B: np.ndarray) -> np.ndarray:
    """B Z', (k, n)."""
    B = B.astype(Z.dtype, copy=False)
    if len(B) == 1:
        return (Z @ B[0])[None]
    if sparse.issparse(Z) and len(B) <= 3:  # SciPy's product with several vectors is slow for so few
        return np.array([Z @ b for b in B])
    return np.ascontiguousarray((Z @ B.T).T)


def backward(Z: Any, G: np.ndarray) -> np.ndarray:
    """G Z, (k, d), in float64."""
    G = G.astype(Z.dtype, copy=False)
    return ((Z.T @ G[0])[None] if len(G) == 1 else G @ Z).astype(float, copy=False)


def column_sums(Z: Any, values: np.ndarray, weight: np.ndarray) -> np.ndarray:
    """Weighted sums over the stored cells of a CSR matrix, had they these values."""
    return sparse.csc_array((values.astype(float, copy=False), Z.indices, Z.indptr), Z.shape[::-1]) @ weight


def stored_range(
    column: np.ndarray, values: np.ndarray, has_zero: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Each column's least and greatest value, from the stored cells of a sparse matrix; infinite if it has none."""
    low, high = np.where(has_zero, 0, np.inf), np.where(has_zero, 0, -np.inf)
    # `at` is 20 times as slow unless both sides have the very same dtype object, which unpickled arrays do not.
    values = values.astype(float, copy=False).view(low.dtype)
    np.minimum.at(low, column, values)
    np.maximum.at(high, column, values)
    return low, high


def squared(Z: Any) -> Any:
    return with_values(Z, Z.data**2) if sparse.issparse(Z) else Z * Z


def gram(Z: Any, weight: np.ndarray) -> np.ndarray:
    """Z' diag(weight) Z, (d, d), in float64."""
    root = np.sqrt(weight).astype(Z.dtype)
    if sparse.issparse(Z):
        scaled = with_values(Z, Z.data * np.repeat(root, np.diff(Z.indptr)))
        return (scaled.T @ scaled).toarray()
    scaled = Z * root[:, None]
    return (scaled.T @ scaled).astype(float, copy=False)


def dense(Z: Any) -> np.ndarray:
    """For the few rows of a `thin_rows` chunk."""
    return Z.toarray() if sparse.issparse(Z) else Z


def thin_rows(Z: Any, *others: Any, width: int) -> Rows:
    """Chunks of so few rows that an array of `width` numbers for each of them is small."""
    return Rows(Z, *others, size=max(32, _DENSE_CELLS // max(1, width)))


def thin_blocks(n_rows: int, width: int) -> list[slice]:
    return row_blocks(n_rows, max(32, _DENSE_CELLS // max(1, width)))


def folded(X: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Views of C-ordered rows: `FOLD` to a row, as NumPy is slow along short rows, and those left over."""
    n = len(X) - len(X) % FOLD
    return X[:n].reshape(-1, FOLD * X.shape[1]), X[n:]


def column_blocks(X: np.ndarray) -> list[slice]:
    """For wide dense rows: blocks that fit in cache, or outweigh the (n, n) product of each."""
    return row_blocks(X.shape[1], max(min(4 * len(X), 1024), (1 << 17) // len(X)))


def projected(Z: Any, centre: np.ndarray, A: np.ndarray) -> np.ndarray:
    """(Z - centre) A, without making a sparse `Z` dense."""
    T = Z @ A.astype(Z.dtype, copy=False)
    T -= (centre @ A).astype(Z.dtype)
    return T


def centred_squares(Z: Any, centre: np.ndarray, S: np.ndarray) -> np.ndarray:
    """The sum over j of S_kj (z_ij - centre_kj)², (k, n)."""
    total = forward(squared(Z), S) - 2 * forward(Z, S * centre)
    total += np.einsum("kj,kj->k", S, centre**2)[:, None].astype(Z.dtype)
    return np.maximum(total, 0)
