"""Squared distances between rows, by one matrix product. The rows should be centred."""

from typing import Any

import numpy as np
from scipy import sparse
from sklearn.utils.extmath import row_norms, safe_sparse_dot

# With fewer points than this, predicting in float64 costs little, and a row's answer is the same in any batch.
FLOAT32_POINTS = 256
FLOAT32_DECAY = 40.0  # the most; it keeps slow denormal numbers out of later products


class SquaresTo:
    """`factor` times the squared distances from any rows to the rows of X, dense or sparse, in their precision."""

    def __init__(self, X: Any, factor: float = 1.0) -> None:
        self.factor = float(factor)
        right = _with_columns(X, 1, self.factor * _squared_norms(X)).T
        self._right = right.tocsr() if sparse.issparse(right) else right

    def __call__(self, A: Any) -> np.ndarray:
        """Rounding can leave a square just on the wrong side of zero."""
        left = _with_columns(A * (-2 * self.factor), self.factor * _squared_norms(A), 1)
        if sparse.issparse(A):
            return safe_sparse_dot(left, self._right, dense_output=True)
        return left @ self._right


def squared_distances(A: np.ndarray, B: np.ndarray) -> np.ndarray:
    squares = SquaresTo(B)(A)
    return squares.clip(0, np.inf, out=squares)  # faster than np.maximum


def float32_error(X: Any, factor: float, coef: np.ndarray) -> float:
    """About how far float32 moves a column of exp(−factor |x − X|²) @ coef, for x among the rows of X."""
    return float(
        2.0**-23 * np.sqrt((1 + 2 * factor * _squared_norms(X).astype(float)) ** 2 @ coef**2).max(initial=0)
    )


def _squared_norms(X: Any) -> np.ndarray:
    return row_norms(X, squared=True) if sparse.issparse(X) else np.einsum("ij,ij->i", X, X)


def _with_columns(X: Any, first: Any, second: Any) -> Any:
    columns = np.empty((X.shape[0], 2), np.result_type(X.dtype, np.float32))
    columns[:, 0], columns[:, 1] = first, second
    if sparse.issparse(X):
        return sparse.hstack([X, sparse.csr_array(columns)], "csr")
    return np.concatenate([X, columns], axis=1)
