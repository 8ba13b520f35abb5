"""Inverses of many small positive-definite matrices at once."""

import numpy as np

_LARGEST_BORDERED = 40  # beyond this size, LAPACK on each matrix is faster


def invert_stack(A: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Inverses and log determinants of the matrices stacked as (m, m, n). `A` is overwritten.

    The inverse grows by one border at a time, each a few array operations over the whole stack: with the
    next column a and C the inverse so far, u = C a and s = A_jj - a'u give C + u u' / s, -u / s and 1 / s.
    """
    if len(A) > _LARGEST_BORDERED:
        matrices = A.transpose(2, 0, 1)
        return np.linalg.inv(matrices).transpose(1, 2, 0), np.linalg.slogdet(matrices)[1]
    pivots = np.empty(A.shape[1:], A.dtype)
    for j in range(len(A)):
        C, a = A[:j, :j], A[j, :j]
        u = np.einsum("ikn,kn->in", C, a)
        pivots[j] = A[j, j] - np.einsum("in,in->n", a, u)
        A[j, j] = 1 / pivots[j]
        border = u * -A[j, j]
        C -= u[:, None] * border
        A[j, :j] = A[:j, j] = border
    return A, np.log(pivots).sum(axis=0)
