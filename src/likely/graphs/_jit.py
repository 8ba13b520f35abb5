"""The compiled loops of the graphical lasso."""

import numpy as np

from likely.compute import compiled


@compiled(fastmath=True, error_model="numpy")
def sweep_columns(
    S: np.ndarray, W: np.ndarray, B: np.ndarray, alpha: float, tol: float, first: int, last: int
) -> float:
    """Update the columns from `first` to `last` of the covariance W, and return the largest change.

    Row j of B is the lasso regression of column j on the others: it minimises b'Wb / 2 - b'S_j + alpha |b|.
    Column j of W then becomes W b (Friedman, Hastie and Tibshirani, 2008). W has a unit diagonal.
    """
    d, largest = len(S), 0.0
    fitted = np.empty(d)
    for j in range(first, last):
        b = B[j]
        for _ in range(50):
            if _descend(S[j], W, b, j, alpha, tol, fitted):
                break
            _jump(S[j], W, b, alpha)
        else:
            _descend(S[j], W, b, j, alpha, tol, fitted)
        explained = 0.0
        for i in range(d):
            explained += b[i] * fitted[i]
        if explained >= 1:  # W would not stay positive definite; the next sweep goes on from this b
            largest = 1.0
            continue
        for i in range(d):
            if i != j:
                largest = max(largest, abs(fitted[i] - W[j, i]))
                W[j, i] = W[i, j] = fitted[i]
    return largest


@compiled(fastmath=True, error_model="numpy")
def _descend(
    s: np.ndarray, W: np.ndarray, b: np.ndarray, j: int, alpha: float, tol: float, fitted: np.ndarray
) -> bool:
    """Coordinate descent for about as long as a `_jump` would take. Leaves W b in `fitted`; True if it settled."""
    d, n_active = len(s), 0
    for m in range(d):
        fitted[m] = 0.0
    for i in range(d):
        if b[i] != 0:
            n_active += 1
            for m in range(d):
                fitted[m] += b[i] * W[i, m]
    for _ in range(5 + n_active * n_active // (6 * d)):
        moved = 0.0
        for i in range(d):
            pull = s[i] - fitted[i] + b[i]
            change = max(pull - alpha, 0.0) + min(pull + alpha, 0.0) - b[i]
            if change != 0 and i != j:
                b[i] += change
                moved = max(moved, abs(change))
                for m in range(d):
                    fitted[m] += change * W[i, m]
        if moved < tol:
            return True
    return False


@compiled(fastmath=True, error_model="numpy")
def _jump(s: np.ndarray, W: np.ndarray, b: np.ndarray, alpha: float) -> None:
    """Go towards the exact minimum for the present signs of b, as far as the first change of sign.

    Coordinate descent alone crawls where columns are nearly collinear.
    """
    active, n = np.empty(len(b), np.intp), 0
    for i in range(len(b)):
        if b[i] != 0:
            active[n] = i
            n += 1
    L, x = np.empty((n, n)), np.empty(n)
    for i in range(n):  # Cholesky's factor, and the forward substitution
        for j in range(i + 1):
            rest = W[active[i], active[j]]
            for m in range(j):
                rest -= L[i, m] * L[j, m]
            if j == i and rest <= 1e-14:
                return
            L[i, j] = rest / L[j, j] if j < i else np.sqrt(rest)
        rest = s[active[i]] - (alpha if b[active[i]] > 0 else -alpha)
        for m in range(i):
            rest -= L[i, m] * x[m]
        x[i] = rest / L[i, i]
    share = 1.0
    for i in range(n - 1, -1, -1):
        x[i] /= L[i, i]
        for m in range(i):
            x[m] -= L[i, m] * x[i]
        if x[i] * b[active[i]] < 0:
            share = min(share, b[active[i]] / (b[active[i]] - x[i]))
    for i in range(n):
        b[active[i]] += share * (x[i] - b[active[i]])
