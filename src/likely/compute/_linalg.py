"""Linear algebra that several models share."""

import numpy as np
from scipy import linalg

# For larger matrices, or fewer of them, LAPACK on each is faster.
_LARGEST_BORDERED, _FEWEST_BORDERED = 24, 30


def stable_cholesky(A: np.ndarray) -> tuple[np.ndarray, float]:
    """The lower Cholesky factor of `A + jitter I`, and the jitter that it took: 0 for most input.

    `A` is symmetric and positive semi-definite up to rounding. It is not modified.
    """
    smallest = float(np.finfo(A.dtype).eps) * (float(np.mean(np.diagonal(A))) or 1.0)
    for jitter in (0.0, *(smallest * 10.0**power for power in range(2, 12))):
        shifted = np.array(A, order="F")
        shifted[np.diag_indices_from(A)] += jitter
        try:
            return linalg.cholesky(shifted, lower=True, overwrite_a=True, check_finite=False), jitter
        except linalg.LinAlgError:
            continue
    raise linalg.LinAlgError("The matrix is far from positive definite.")


def invert_stack(A: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Inverses and log determinants of positive-definite matrices stacked as (m, m, ...). `A` is overwritten.

    The inverse grows by one border at a time, each a few array operations over the whole stack: with the
    next column a and C the inverse so far, u = C a and s = A_jj - a'u give C + u u' / s, -u / s and 1 / s.
    """
    if len(A) > _LARGEST_BORDERED or A.size < _FEWEST_BORDERED * len(A) ** 2:
        return _invert_each(A)
    pivots = np.empty(A.shape[1:], A.dtype)
    for j in range(len(A)):
        C, a = A[:j, :j], A[j, :j]
        u = np.einsum("ik...,k...->i...", C, a)
        pivots[j] = A[j, j] - np.einsum("i...,i...->...", a, u)
        A[j, j] = 1 / pivots[j]
        border = u * -A[j, j]
        C -= u[:, None] * border
        A[j, :j] = A[:j, j] = border
    return A, np.log(pivots).sum(axis=0)


def _invert_each(A: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    L = np.ascontiguousarray(np.linalg.cholesky(np.moveaxis(A, (0, 1), (-2, -1))))
    logdet = 2 * np.log(np.diagonal(L, 0, -2, -1)).sum(axis=-1)
    invert_triangle = linalg.get_lapack_funcs("trtri", [L])
    for factor in L.reshape(-1, *A.shape[:2]):
        invert_triangle(factor.T, overwrite_c=True)  # in place, as the transpose is in Fortran's order
    return np.moveaxis(L.mT @ L, (-2, -1), (0, 1)), logdet
