"""The usual kernels in float32, in which a Gaussian process predicts about three times as fast."""

import numpy as np

from likely.kernels._covariance import Constant, Kernel, Sum
from likely.kernels._distances import FLOAT32_DECAY, FLOAT32_POINTS, SquaresTo, float32_error
from likely.kernels._shapes import RBF, Matern

_FAR = 1e12  # in length scales; its square, summed over columns, is still a float32


class Float32Kernel:
    """The covariances of any rows with fixed points, under an RBF or Matérn kernel plus a constant."""

    def __init__(self, kernel: RBF | Matern, constant: float, points: np.ndarray) -> None:
        self._kernel, self._constant = kernel, constant
        self._nu = kernel.nu if isinstance(kernel, Matern) else np.inf
        # The cusp of the roughest kernel would magnify the rounding of a distance near zero.
        self._exact_distances = self._nu == 0.5
        self._points = self._scaled(points)
        self._squares = SquaresTo(self._points, -0.5 if self._nu == np.inf else 2 * self._nu)

    @classmethod
    def of(cls, kernel: Kernel, points: np.ndarray) -> "Float32Kernel | None":
        """None for few points, and for other kernels."""
        constant = 0.0
        if isinstance(kernel, Sum) and isinstance(kernel.right, Constant):
            constant, kernel = kernel.right.variance, kernel.left
        if len(points) < FLOAT32_POINTS or not isinstance(kernel, RBF | Matern):
            return None
        return cls(kernel, constant, points)

    def error(self, coef: np.ndarray) -> float:
        """About how far rounding moves a column of the covariances times `coef`."""
        factor = 0.0 if self._exact_distances else 0.5
        return (self._kernel.variance + self._constant) * float32_error(self._points, factor, coef)

    def _scaled(self, A: np.ndarray) -> np.ndarray:
        return self._kernel.scaled(A).clip(-_FAR, _FAR).astype(float if self._exact_distances else np.float32)

    def __call__(self, A: np.ndarray) -> np.ndarray:
        K, variance = self._squares(self._scaled(A)).astype(np.float32, copy=False), self._kernel.variance
        if self._nu == np.inf:
            np.exp(K.clip(-FLOAT32_DECAY, 0, out=K), out=K)
            K *= variance
        else:
            s = np.sqrt(K.clip(0, FLOAT32_DECAY**2, out=K), out=K)
            growth = np.exp(s)
            if self._nu == 0.5:
                np.divide(variance, growth, out=K)
            else:
                s *= variance if self._nu == 1.5 else s * (variance / 3) + variance
                np.divide(np.add(s, variance, out=s), growth, out=K)
        if self._constant:
            K += self._constant
        return K
