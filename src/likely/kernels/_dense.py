"""Kernel matrices and their inverse factors, in blocks that fit the cache and run on the pool.

SciPy's LAPACK calls hold the interpreter lock, so these use NumPy's matrix products instead.
"""

import numpy as np

from likely.compute import parallel_map, row_blocks, stable_cholesky
from likely.kernels._covariance import Kernel

PANEL = 128


def kernel_matrix(kernel: Kernel, X: np.ndarray) -> np.ndarray:
    K = np.empty((len(X), len(X)))

    def fill(rows: slice) -> None:
        K[rows, : rows.stop] = block = kernel(X[rows], X[: rows.stop])
        K[: rows.stop, rows] = block.T

    parallel_map(fill, row_blocks(len(X), PANEL))
    np.fill_diagonal(K, kernel.diagonal(X))  # a row's distance from itself is only 0 up to rounding
    return K


def inverse_factor(K: np.ndarray, noise: np.ndarray | float) -> np.ndarray:
    """The lower triangular R with R'R = (K + diag(noise))⁻¹. Cost: 2 n³ / 3."""
    diagonal = K.diagonal().copy()
    np.fill_diagonal(K, diagonal + noise)
    try:
        L = np.linalg.cholesky(K.T)  # the same matrix, in the order that LAPACK wants
    except np.linalg.LinAlgError:
        L, _ = stable_cholesky(K)
    np.fill_diagonal(K, diagonal)
    return invert_triangle(L)


def invert_triangle(L: np.ndarray) -> np.ndarray:
    """The inverse of a lower triangular matrix, by forward substitution on each panel of columns."""
    blocks = row_blocks(len(L), PANEL if len(L) > 1000 else 48)
    R = np.zeros(L.shape)
    for block in blocks:
        # Inverted as an upper triangle, it is never pivoted and its zeros stay exact.
        R[block, block] = np.linalg.inv(L[block, block].T).T

    def fill(j: int) -> None:
        columns = blocks[j]
        for rows in blocks[j + 1 :]:
            known = slice(columns.start, rows.start)
            R[rows, columns] = -R[rows, rows] @ (L[rows, known] @ R[known, columns])

    parallel_map(fill, range(len(blocks) - 1))
    return R


def whiten(K: np.ndarray, R: np.ndarray) -> np.ndarray:
    """K R' for a lower triangular R, skipping most of its zeros."""
    V = np.empty(K.shape, K.dtype)
    for block in row_blocks(len(R), 2 * PANEL):
        np.matmul(K[:, : block.stop], R[block, : block.stop].T, out=V[:, block])
    return V
