"""Inducing points: where to put them, and the features that they give each row."""

from typing import NamedTuple

import numpy as np
from scipy import sparse
from scipy.linalg import lapack

from likely.compute import Rows, map_rows
from likely.kernels._covariance import Kernel
from likely.kernels._dense import invert_triangle, kernel_matrix, whiten
from likely.kernels._distances import squared_distances
from likely.kernels._shapes import RBF, Matern

_ROWS_PER_POINT, _LLOYD_STEPS = 10, 3


class Basis(NamedTuple):
    """Features v(x) = R k(points, x), such that v(x)'v(x') is the Nyström approximation of the kernel."""

    kernel: Kernel
    points: np.ndarray  # (m, d)
    R: np.ndarray  # (m, m): the inverse Cholesky factor of the points' kernel matrix

    def features(self, X: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The features, (n, m), and the prior variance that they miss, (n,)."""
        V = whiten(self.kernel(X, self.points), self.R)
        return V, np.maximum(self.kernel.diagonal(X) - np.vecdot(V, V), 0)


def choose_basis(kernel: Kernel, sample: np.ndarray, n_points: int, negligible: float) -> Basis:
    """At most `n_points` points among the shuffled rows of `sample`.

    A pivoted Cholesky factorisation drops those that the others explain to within a variance of `negligible`.
    """
    points = sample[:n_points]
    if isinstance(kernel, RBF | Matern) and kernel.columns is None:
        points = kernel.length_scale * _cluster_centres(
            sample[: _ROWS_PER_POINT * n_points] / kernel.length_scale, n_points
        )
    K = kernel_matrix(kernel, points)
    largest = K.diagonal().max()
    tolerance = np.clip(negligible, 1e-13 * largest, 1e-6 * largest)
    L, pivots, rank, _ = lapack.dpstrf(K.T, tol=tolerance, lower=True, overwrite_a=True)
    return Basis(kernel, points[pivots[:rank] - 1], invert_triangle(np.tril(L[:rank, :rank])))


def _cluster_centres(X: np.ndarray, n_centres: int) -> np.ndarray:
    """A few steps of k-means from the first rows. scikit-learn's would run on a thread pool of its own."""
    centres = X[:n_centres].copy()
    for _ in range(_LLOYD_STEPS):
        nearest = map_rows(lambda chunk: squared_distances(chunk[0], centres).argmin(1), Rows(X, size=128))
        members = sparse.csr_array((np.ones(len(X)), (nearest, np.arange(len(X)))), (len(centres), len(X)))
        sizes = members.sum(axis=1)[:, None]
        np.divide(members @ X, sizes, out=centres, where=sizes > 0)
    return centres
