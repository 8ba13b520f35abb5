"""The leading eigenvectors of X'X by block Lanczos iteration in float32 (Golub and Underwood, 1977).

A sparse matrix multiplies 16 such vectors in the time of three or four single ones in float64.
"""

from typing import Any

import numpy as np
from scipy import linalg

from likely.compute import checkpoint, threads

_BLOCK = 16
_TOLERANCE = 2e-3  # of each residual over its eigenvalue, whose own error is about the square of that
_LEAST_VALUE = 1e-4  # over the largest; rounding hides the digits of a smaller one


@threads(1)  # float32 would show their number
def rough_eigenpairs(X: Any, k: int) -> tuple[np.ndarray, np.ndarray] | None:
    """The k largest eigenvalues, rising, and their vectors (d, k). None where float32 cannot find them."""
    X, d = X.astype(np.float32), X.shape[1]
    most = min(d, 8 * k + 400) // _BLOCK * _BLOCK
    basis, projected = np.empty((most, d), np.float32), np.zeros((most, most), np.float32)
    Z = np.random.default_rng(0).standard_normal((_BLOCK, d), np.float32)
    gram, next_check = _gram(Z), 4 * k + 100
    for stop in range(_BLOCK, most + 1, _BLOCK):
        checkpoint()
        own, recent = slice(stop - _BLOCK, stop), slice(max(0, stop - 2 * _BLOCK), stop)
        squares, turn = np.linalg.eigh(gram)
        if squares[0] <= max(1e-6 * squares[-1], (_LEAST_VALUE * projected.diagonal().max()) ** 2):
            return None  # the block has lost its rank, as it does where X has little
        basis[own] = (turn / np.sqrt(squares)).T.astype(np.float32) @ Z
        Z = np.ascontiguousarray((X.T @ (X @ basis[own].T)).T)
        projected[own, recent] = Z @ basis[recent].T
        Z -= projected[own, recent] @ basis[recent]
        Z -= (Z @ basis[:stop].T) @ basis[:stop]  # what rounding let in
        gram = _gram(Z)
        if stop >= next_check:
            values, U = linalg.eigh(projected[:stop, :stop], driver="evd", check_finite=False)
            values, U, next_check = values[-k:].astype(float), U[:, -k:], stop + stop // 8
            if values[0] < _LEAST_VALUE * values[-1]:
                return None
            if np.all(np.sum(U[own] * (gram @ U[own]), axis=0) <= (_TOLERANCE * values) ** 2):
                return values, (basis[:stop].T @ U).astype(float)
    return None


def _gram(Z: np.ndarray) -> np.ndarray:
    Z = Z.astype(float)
    return Z @ Z.T
