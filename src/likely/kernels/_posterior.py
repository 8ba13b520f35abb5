"""Latent functions given the data, as a model file keeps them."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from likely.kernels._covariance import Kernel
from likely.kernels._dense import inverse_factor, kernel_matrix, whiten
from likely.kernels._float32 import Float32Kernel
from likely.kernels._rows import map_in_chunks

CHUNK_ROWS = 1024
_PREDICTED_ROWS = 256
# The most that float32 may move a mean, in units of the target and of the noise; and a variance, of the noise.
_MEAN_ERROR, _MEAN_ERROR_IN_NOISE, _VARIANCE_ERROR = 1e-3, 1e-2, 1e-3


class _Float32(NamedTuple):
    kernel: Float32Kernel
    noise_for_means: float  # the least noise variance that hides their rounding
    noise_for_variances: float


@dataclass(eq=False)
class Posterior:
    """c independent functions with one kernel. With k the covariances of x with the m `points`:

    mean(x) = k' coef,    variance(x) = prior(x) − sum_j shrink_j feature_j(k)²

    Each is worked out in float32 where `noise_var`, the noise that it will be seen through, hides the rounding.
    """

    kernel: Kernel
    points: np.ndarray  # (m, d)
    coef: np.ndarray  # (m, c)

    def _prior_share(self) -> float:
        return 1.0

    def _maps(self) -> Any:
        """Each function's matrix from covariances to features."""
        raise NotImplementedError

    def _features(self, K: np.ndarray, matrix: np.ndarray, function: int) -> tuple[np.ndarray, np.ndarray]:
        """The features, (n, m), and how far each shrinks the variance, (m,)."""
        raise NotImplementedError

    @cached_property
    def _float32(self) -> _Float32 | None:
        kernel = Float32Kernel.of(self.kernel, self.points)
        if kernel is None or not (error := kernel.error(self.coef)) < _MEAN_ERROR:
            return None
        # What a variance loses is k'w, for weights w whose norm is about 1 at most.
        unit = np.full((len(self.points), 1), len(self.points) ** -0.5)
        return _Float32(kernel, (error / _MEAN_ERROR_IN_NOISE) ** 2, 4 * kernel.error(unit) / _VARIANCE_ERROR)

    @cached_property
    def _float32_maps(self) -> list[np.ndarray]:
        return [np.multiply(matrix, np.abs(matrix) > 1e-18, dtype=np.float32) for matrix in self._maps()]

    def _means(self, X: np.ndarray, noise_var: float) -> tuple[np.ndarray, np.ndarray]:
        """The means, and the covariances that gave them."""
        rough = self._float32
        K = rough.kernel(X) if rough and noise_var > rough.noise_for_means else self.kernel(X, self.points)
        return K.astype(float, copy=False) @ self.coef, K  # the terms cancel, so their sum needs every digit

    def mean(self, X: np.ndarray, noise_var: float = 0.0) -> np.ndarray:
        """(n, c), at O(m) a row."""
        return map_in_chunks(lambda rows: self._means(rows, noise_var)[0], X, size=_PREDICTED_ROWS)

    def moments(self, X: np.ndarray, noise_var: float = 0.0) -> tuple[np.ndarray, np.ndarray]:
        """Means and variances, each (n, c), at O(c m²) a row."""
        rough = self._float32
        is_rough = rough is not None and noise_var > max(rough.noise_for_means, rough.noise_for_variances)
        maps = self._float32_maps if is_rough else self._maps()

        def of_chunk(rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
            means, K = self._means(rows, noise_var)
            if K.dtype != maps[0].dtype:
                K = self.kernel(rows, self.points)
            parts = (self._features(K, matrix, function) for function, matrix in enumerate(maps))
            explained = [np.square(V, out=V) @ shrink.astype(V.dtype) for V, shrink in parts]
            prior = self._prior_share() * self.kernel.diagonal(rows)
            return means, np.maximum(prior - np.array(explained), 0).T

        return map_in_chunks(of_chunk, X, size=_PREDICTED_ROWS)

    def covariance(self, X: np.ndarray) -> np.ndarray:
        """The first function's covariance between rows, (n, n)."""
        V, shrink = self._features(self.kernel(X, self.points), self._maps()[0], 0)
        return self._prior_share() * kernel_matrix(self.kernel, X) - (V * shrink) @ V.T


@dataclass(eq=False)
class ExactPosterior(Posterior):
    """The points are the training rows. The factors are large, so a loaded model works them out again."""

    noise: np.ndarray  # (c, m): the variance of each row's observation of each function

    @cached_property
    def factors(self) -> list[np.ndarray]:
        K = kernel_matrix(self.kernel, self.points)
        return [inverse_factor(K, noise) for noise in self.noise]

    def _maps(self) -> list[np.ndarray]:
        return self.factors

    def _features(self, K: np.ndarray, matrix: np.ndarray, function: int) -> tuple[np.ndarray, np.ndarray]:
        return whiten(K, matrix), np.ones(len(self.points))


@dataclass(eq=False)
class InducingPosterior(Posterior):
    """The functions are seen through inducing points. What these miss keeps a share of its prior variance."""

    projection: np.ndarray  # (c, m, m): to features that are independent in both prior and posterior
    variance: np.ndarray  # (c, m): the posterior variance of each feature's weight
    missed_share: float

    def _prior_share(self) -> float:
        return self.missed_share

    def _maps(self) -> np.ndarray:
        return self.projection

    def _features(self, K: np.ndarray, matrix: np.ndarray, function: int) -> tuple[np.ndarray, np.ndarray]:
        return K @ matrix, self.missed_share - self.variance[function]
