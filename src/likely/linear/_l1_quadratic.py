"""A quadratic with an L1 penalty: a lasso on its Gram matrix, or one Newton step of any other likelihood."""

import numpy as np
from scipy import linalg

from likely.compute import checkpoint, stable_cholesky

_MAX_ROUNDS = 100
_EXACT_BELOW = 1e-12  # a tolerance that only Newton steps can be trusted to meet


def minimise_quadratic(
    H: np.ndarray, b: np.ndarray, gradient: np.ndarray, l1: float, l2: float, tolerance: float, size: float
) -> bool:
    """Minimise q(b) + l1 |b|₁ + l2 |b|² / 2 in place, where q has the Hessian `H` and this gradient at `b`.

    Coordinate descent (Friedman, Hastie and Tibshirani 2010) finds the signs. It crawls where columns
    are alike, and there Newton steps on the non-zero coefficients finish the work. Returns whether
    the gain left is under `tolerance * size`.
    """
    from likely.linear._jit import coordinate_descent

    for done in range(_MAX_ROUNDS):
        checkpoint()
        settled = coordinate_descent(H, b, gradient, l1, l2, max(tolerance, 1e-14) * size, 30 + len(b) // 10)
        if settled and (done or tolerance > _EXACT_BELOW):
            return True
        for _ in range(10):
            if _newton_step(H, b, gradient, l1, l2):
                break
    return False


def _newton_step(H: np.ndarray, b: np.ndarray, gradient: np.ndarray, l1: float, l2: float) -> bool:
    """Step towards the minimum for the present signs, until a coefficient reaches 0. True if none does."""
    active = np.flatnonzero(b)
    if len(active) == 0:
        return True
    rows, old = H[active], b[active]
    A = rows[:, active]
    A[np.diag_indices_from(A)] += l2 + 1e-12 * np.diagonal(A)  # copied columns make it singular
    step = -linalg.cho_solve((stable_cholesky(A)[0], True), gradient[active] + l2 * old + l1 * np.sign(old))
    reach = -step / old
    first = int(reach.argmax())
    new = old + step / max(reach[first], 1)
    if reach[first] >= 1:
        new[first] = 0
    b[active] = new
    gradient += (new - old) @ rows
    return bool(reach[first] < 1)
