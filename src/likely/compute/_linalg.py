"""Linear algebra that several models share."""

import numpy as np
from scipy import linalg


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
