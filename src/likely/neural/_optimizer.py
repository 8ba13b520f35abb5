"""Adam in the eigenbasis of a matrix's gradients: SOAP (Vyas et al. 2024)."""

import math

import numpy as np

_MOMENTUM, _SQUARE_MEMORY, _GRAM_MEMORY = 0.85, 0.98, 0.9
_GRAM_EVERY, _LONGEST_STALE = 3, 60
_EPSILON, _RELATIVE_EPSILON = 1e-8, 1e-5


class Soap:
    """Updates one matrix in place, with decoupled weight decay.

    For gradients G, the eigenvectors of the running means of G G' (axis 0) and G' G (axis 1) rotate
    G so that its entries are nearly uncorrelated, which is what Adam's steps assume. Only `axes` are
    rotated; with none, this is AdamW. The moments are kept in the rotated basis.

    With `pool_rows`, all rows share their second moments. That suits inputs too many to rotate: steps
    then stay in the span of the data, where Adam's own would amplify every irrelevant input.
    """

    def __init__(
        self,
        weights: np.ndarray,
        rate: float,
        decay: float,
        axes: tuple[int, ...] = (),
        pool_rows: bool = False,
    ) -> None:
        self.weights, self.rate, self.decay = weights, rate, decay
        self.pool_rows = pool_rows
        self.mean, self.square = np.zeros_like(weights), np.zeros_like(weights[:1] if pool_rows else weights)
        self.grams = {axis: np.zeros((weights.shape[axis],) * 2, weights.dtype) for axis in axes}
        self.bases: dict[int, np.ndarray] = {}
        self.n_steps, self.next_refresh = 0, 1

    def step(self, gradient: np.ndarray, rate: float) -> None:
        """One step at `rate` times this matrix's own. `gradient` is overwritten."""
        self.n_steps = t = self.n_steps + 1
        if t < 10 or t % _GRAM_EVERY == 0:
            for axis, gram in self.grams.items():
                gram *= _GRAM_MEMORY
                gram += gradient.T @ gradient if axis else gradient @ gradient.T
        if t == self.next_refresh:
            self._refresh()
            # The basis turns fast at first, and eigenvectors are dear.
            self.next_refresh = t + min(max(3, t), _LONGEST_STALE)
        work = self._rotated(gradient)
        self.mean *= _MOMENTUM
        self.mean += work
        self.square *= _SQUARE_MEMORY
        np.square(work, out=work)
        self.square += work.mean(axis=0) if self.pool_rows else work
        size = np.sqrt(self.square)
        # Without the relative part, rounding noise would drive full steps along collinear inputs.
        size += _EPSILON + _RELATIVE_EPSILON * size.max()
        np.divide(self.mean, size, out=work)
        rate *= self.rate
        # The moments are sums of decaying terms; these factors make them means.
        work *= rate * math.sqrt(_terms(_SQUARE_MEMORY, t)) / _terms(_MOMENTUM, t)
        self.weights *= 1 - rate * self.decay
        self.weights -= self._restored(work)

    def _rotated(self, matrix: np.ndarray) -> np.ndarray:
        for axis, Q in self.bases.items():
            matrix = matrix @ Q if axis else Q.T @ matrix
        return matrix

    def _restored(self, matrix: np.ndarray) -> np.ndarray:
        for axis, Q in self.bases.items():
            matrix = matrix @ Q.T if axis else Q @ matrix
        return matrix

    def _refresh(self) -> None:
        """Find the eigenvectors again, and carry the moments over to them."""
        mean = self._restored(self.mean)
        for axis, gram in self.grams.items():
            Q = np.linalg.eigh(gram)[1]
            if axis in self.bases:
                overlap = np.square(Q.T @ self.bases[axis])
                self.square = self.square @ overlap.T if axis else overlap @ self.square
            self.bases[axis] = Q
        self.mean = self._rotated(mean)
        # Entries with no gradient would decay into subnormal numbers, which are slow on many processors.
        for moment in (self.mean, self.square, *self.grams.values()):
            moment *= np.abs(moment) > 1e-25


def _terms(memory: float, n_steps: int) -> float:
    return (1 - memory**n_steps) / (1 - memory)
