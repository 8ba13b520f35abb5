"""Latent functions given the data, as a model file keeps them."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from likely.compute import Rows, map_rows
from likely.kernels._covariance import Kernel
from likely.kernels._dense import inverse_factor, kernel_matrix, whiten

CHUNK_ROWS = 1024


@dataclass(eq=False)
class Posterior:
    """c independent functions with one kernel. With k the covariances of x with the m `points`:

    mean(x) = k' coef,    variance(x) = prior(x) − sum_j shrink_j feature_j(k)²
    """

    kernel: Kernel
    points: np.ndarray  # (m, d)
    coef: np.ndarray  # (m, c)

    def _prior_share(self) -> float:
        return 1.0

    def _features(self, K: np.ndarray, function: int) -> tuple[np.ndarray, np.ndarray]:
        """The features, (n, m), and how far each shrinks the variance, (m,)."""
        raise NotImplementedError

    def mean(self, X: np.ndarray) -> np.ndarray:
        """(n, c), at O(m) a row."""
        return map_rows(lambda chunk: self.kernel(chunk[0], self.points) @ self.coef, Rows(X, size=256))

    def moments(self, X: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Means and variances, each (n, c), at O(c m²) a row."""

        def of_chunk(chunk: tuple[np.ndarray]) -> tuple[np.ndarray, np.ndarray]:
            K = self.kernel(chunk[0], self.points)
            parts = (self._features(K, function) for function in range(self.coef.shape[1]))
            explained = np.column_stack([np.square(V, out=V) @ shrink for V, shrink in parts])
            prior = self._prior_share() * self.kernel.diagonal(chunk[0])
            return K @ self.coef, np.maximum(prior[:, None] - explained, 0)

        return map_rows(of_chunk, Rows(X, size=256))

    def covariance(self, X: np.ndarray) -> np.ndarray:
        """The first function's covariance between rows, (n, n)."""
        V, shrink = self._features(self.kernel(X, self.points), 0)
        return self._prior_share() * kernel_matrix(self.kernel, X) - (V * shrink) @ V.T


@dataclass(eq=False)
class ExactPosterior(Posterior):
    """The points are the training rows. The factors are large, so a loaded model works them out again."""

    noise: np.ndarray  # (c, m): the variance of each row's observation of each function

    @cached_property
    def factors(self) -> list[np.ndarray]:
        K = kernel_matrix(self.kernel, self.points)
        return [inverse_factor(K, noise) for noise in self.noise]

    def moments(self, X: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        _ = self.factors  # once and on all threads, rather than in each chunk
        return super().moments(X)

    def _features(self, K: np.ndarray, function: int) -> tuple[np.ndarray, np.ndarray]:
        return whiten(K, self.factors[function]), np.ones(len(self.points))


@dataclass(eq=False)
class InducingPosterior(Posterior):
    """The functions are seen through inducing points. What these miss keeps a share of its prior variance."""

    projection: np.ndarray  # (c, m, m): to features that are independent in both prior and posterior
    variance: np.ndarray  # (c, m): the posterior variance of each feature's weight
    missed_share: float

    def _prior_share(self) -> float:
        return self.missed_share

    def _features(self, K: np.ndarray, function: int) -> tuple[np.ndarray, np.ndarray]:
        return K @ self.projection[function], self.missed_share - self.variance[function]
